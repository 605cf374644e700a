#include "tools/check/checkers.h"

#define ADDRESS(name) &tkg_##name##_checker,
const tkg_checker *const tkg_checkers[] = {TKG_OPERATORS(ADDRESS) NULL};
#undef ADDRESS

const char *tkg_kind_name(const tkg_checker *checker, int32_t kind) {
    static const char *const on_streams[TKG_STREAM_KIND_COUNT + 1] = {
        [TKG_STREAM_REPLAYS] = "replays",     [TKG_STREAM_PDL] = "pdl",
        [TKG_STREAM_BUSY] = "busy",           [TKG_STREAM_GREEN] = "green",
        [TKG_STREAM_NEIGHBOUR] = "neighbour", [TKG_STREAM_RELEASE] = "release"};
    return kind < checker->kind_count ? checker->kinds[kind]
                                      : on_streams[kind - checker->kind_count];
}
