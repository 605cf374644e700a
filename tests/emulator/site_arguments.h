/* From here on, every use of a primitive is a call: see call_sites.h. */
#undef EMU_SITE
#define EMU_TEXT_(line) #line
#define EMU_TEXT(line) EMU_TEXT_(line)
#define EMU_SITE __FILE__ ":" EMU_TEXT(__LINE__)
