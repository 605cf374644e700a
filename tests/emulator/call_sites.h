/* Gives each primitive that can block or fault a last parameter, `site`, so that a report names the
 * line in the kernel. The macros rewrite the primitives' declarations and the emulator's
 * definitions alike, so the compiler still checks one against the other. Each header of primitives
 * includes this before those, and site_arguments.h after them. */
#undef EMU_SITE
#define EMU_SITE const char *site

#define simt_sync_block(...) simt_sync_block(EMU_SITE)
#define simt_sync_warp(...) simt_sync_warp(EMU_SITE)
#define simt_await_producers(...) simt_await_producers(EMU_SITE)
#define simt_cluster_arrive(...) simt_cluster_arrive(EMU_SITE)
#define simt_cluster_wait(...) simt_cluster_wait(EMU_SITE)
#define simt_cluster_sync(...) simt_cluster_sync(EMU_SITE)

#define simt_ballot(...) simt_ballot(__VA_ARGS__, EMU_SITE)
#define simt_shuffle(...) simt_shuffle(__VA_ARGS__, EMU_SITE)
#define simt_shuffle_xor(...) simt_shuffle_xor(__VA_ARGS__, EMU_SITE)
#define simt_scan(...) simt_scan(__VA_ARGS__, EMU_SITE)
#define simt_sum(...) simt_sum(__VA_ARGS__, EMU_SITE)
#define simt_min(...) simt_min(__VA_ARGS__, EMU_SITE)
#define simt_max(...) simt_max(__VA_ARGS__, EMU_SITE)
#define simt_mailbox_init(...) simt_mailbox_init(__VA_ARGS__, EMU_SITE)
#define simt_mailbox_wait(...) simt_mailbox_wait(__VA_ARGS__, EMU_SITE)
#define simt_await_sends(...) simt_await_sends(__VA_ARGS__, EMU_SITE)
#define simt_mailbox_expect(...) simt_mailbox_expect(__VA_ARGS__, EMU_SITE)
#define simt_fetch(...) simt_fetch(__VA_ARGS__, EMU_SITE)
#define simt_send_u64(...) simt_send_u64(__VA_ARGS__, EMU_SITE)
#define simt_send_u32x4(...) simt_send_u32x4(__VA_ARGS__, EMU_SITE)

#define simt_warp_multiply(...) simt_warp_multiply(__VA_ARGS__, EMU_SITE)
#define simt_mailbox_init_for(...) simt_mailbox_init_for(__VA_ARGS__, EMU_SITE)
#define simt_mailbox_arrive(...) simt_mailbox_arrive(__VA_ARGS__, EMU_SITE)
#define simt_elect(...) simt_elect(EMU_SITE)
#define simt_copy_quad(...) simt_copy_quad(__VA_ARGS__, EMU_SITE)
#define simt_copy_word(...) simt_copy_word(__VA_ARGS__, EMU_SITE)
#define simt_fetch_tile(...) simt_fetch_tile(__VA_ARGS__, EMU_SITE)
#define simt_group_multiply(...) simt_group_multiply(__VA_ARGS__, EMU_SITE)
#define simt_group_await(...) simt_group_await(__VA_ARGS__, EMU_SITE)
