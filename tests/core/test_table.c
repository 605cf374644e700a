#include <string.h>

#include "core/route_text.h"
#include "core/tuning.h"
#include "ops/topk/operator.h"
#include "support/table_text.h"

#define FROZEN FIXTURES "/format-1.txt"
#define HEAD "topkgen-table 1\ngpu = A GPU\narch = sm_90a\nsms = 4\nkernels = ab\n"
#define SECTION "[k=512 bits=32 planned=no]\n"

static tkg_table frozen(void) {
    tkg_table table;
    cr_assert_eq(tkg_table_read(FROZEN, &table), TOPKGEN_OK, "%s", topkgen_last_error());
    return table;
}

static char *rewritten(const char *text) {
    tkg_table table;
    cr_assert_eq(tkg_table_parse("t", text, strlen(text), &table), TOPKGEN_OK, "%s",
                 topkgen_last_error());
    return take_table_text(&table);
}

Test(table, shapes_take_the_first_rule_that_covers_them) {
    static const struct {
        tkg_shape shape;
        int first, count;
    } lookups[] = {
        {{.rows = 8, .width = 8192, .k = 512}, 0, 1},
        {{.rows = 1, .width = 8193, .k = 512}, 1, 1},
        {{.rows = 8, .width = 65537, .k = 512}, 2, 2},
        {{.rows = 9, .width = 600, .k = 512}, 4, 1},
        {{.rows = 9, .width = 1 << 21, .k = 512}, 5, 1},
        {{.rows = INT32_MAX, .width = 1 << 24, .k = 512}, 5, 1},
        {{.rows = 64, .width = 9000, .k = 512, .planned = true}, 6, 1},
        {{.rows = 65, .width = 9000, .k = 512, .planned = true}, 4, 1},
        {{.rows = 1, .width = 4096, .k = 511, .planned = true}, 7, 1},
        {{.rows = 1, .width = 4097, .k = 511}, 0, 0},
        {{.rows = 1, .width = 4097, .k = 512, .dtype = TOPKGEN_F16}, 8, 1},
    };
    tkg_table table = frozen();
    for (size_t i = 0; i < sizeof lookups / sizeof *lookups; i++) {
        const tkg_rule *rules = table.rules;
        cr_expect_eq(tkg_table_rules(&table, &lookups[i].shape, &rules), lookups[i].count, "%zu",
                     i);
        cr_expect_eq(rules - table.rules, lookups[i].first, "lookup %zu", i);
    }
    const tkg_route pool = {.level = &tkg_topk_pool,
                            .threads = 512,
                            .vectors = 4,
                            .blocks = 4,
                            .stages = 2,
                            .occupancy = 1,
                            .own[TKG_RESIDENT_MAX] = 32768,
                            .own[TKG_SOLO_MAX] = 6144,
                            .own[TKG_MARGIN] = 60,
                            .own[TKG_ROW_COST] = 32768,
                            .pdl = 1};
    cr_expect(tkg_route_equal(&table.rules[6].route, &pool));
    cr_expect_str_eq(table.origin.gpu, "Example GPU 80GB");
    tkg_table_free(&table);
}

Test(table, hand_edits_change_nothing) {
    static const char *const edits[] = {
        "\xEF\xBB\xBF# mine\r\n\r\nTOPKGEN-TABLE 1\r\nKernels=ab\r\nGPU =  A \t GPU  # ours\r\n"
        "arch= sm_90a\r\nSMS =4\r\n[ K = 512  Bits=32 PLANNED = No ]\r\n"
        "\tRows <= 1024 WIDTH<=MAX Sieve PDL = 1 threads=512 pieces=0 \r\nEND\r\n\r\n# done",
        "topkgen-table 1\rgpu = A GPU\rarch = sm_90a\rsms = 4\rkernels = ab\r" SECTION
        "rows<=1k\xC2\xA0width<=max sieve threads=0512 pdl=1#\nend",
    };
    char *plain = rewritten(HEAD SECTION "rows<=1K width<=max sieve threads=512 pdl=1\nend\n");
    cr_expect(strstr(plain, "rows<=1K   width<=max  sieve threads=512 pdl=1\n"));
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        char *edited = rewritten(edits[i]);
        cr_expect_str_eq(edited, plain);
        free(edited);
    }
    free(plain);
}

Test(table, damage_is_refused_with_its_line) {
#define RULE(text) HEAD SECTION text "\nend\n", "line 7"
    static const struct {
        const char *text, *line, *cause;
    } damaged[] = {
        {"", "line 1", "empty"},
        {"\xFF\xFEt", "line 1", "UTF-16"},
        {"rows,width\n", "line 1", "topkgen-table"},
        {"topkgen-table 2\n", "line 1", "update topkgen"},
        {"topkgen-table 1\r\ngpu = A\r\nend\r\n", "line 3", "arch"},
        {HEAD "sms = 5\n", "line 6", "twice"},
        {HEAD "colour = red\n", "line 6", "'colour'"},
        {HEAD "rows<=1 width<=1 sieve\nend\n", "line 6", "[section]"},
        {HEAD "[k=5000 bits=32 planned=no]\n", "line 6", "4096"},
        {HEAD "[k=512 bits=8 planned=no]\n", "line 6", "32 or 16"},
        {HEAD "[k=512 bits=32 planned=maybe]\n", "line 6", "yes or no"},
        {HEAD SECTION "end\nend\n", "line 8", "after 'end'"},
        {HEAD SECTION "rows<=1 width<=1 sieve\n", "line 7", "cut short"},
        {HEAD SECTION "rows<=2 width<=1 sieve\nrows<=1 width<=9 sieve\n", "line 8", "order"},
        {HEAD SECTION "rows<=2 width<=9 sieve\nrows<=2 width<=1 sieve\n", "line 8", "order"},
        {RULE("[k=512 bits=32 planned=no]"), "twice"},
        {RULE("rows<=0 width<=1 sieve"), "rows"},
        {RULE("rows<=1 width<=1.5K sieve"), "'1.5K'"},
        {RULE("rows<=1,000 width<=1 sieve"), "',000'"},
        {RULE("rows<=99999999999999999999M width<=1 sieve"), "rows"},
        {RULE("rows<=1 width<=1 sieves"), "'sieves'"},
        {RULE("rows<=1 width<=1 plan"), "a level"},
        {RULE("rows<=1 width<=1 sieve thread=1"), "'thread=1'"},
        {RULE("rows<=1 width<=1 sieve blocks=17"), "blocks"},
        {RULE("rows<=1 width<=1 sieve blocks=-1"), "blocks"},
        {RULE("rows<=1 width<=1 sieve blocks="), "line ends"},
        {RULE("rows<=1 width<=1 sieve pdl=1 pdl=1"), "twice"},
        {RULE("rows<=1 width<=1 sieve \x01"), "0x01"},
    };
    for (size_t i = 0; i < sizeof damaged / sizeof *damaged; i++) {
        tkg_table table;
        cr_expect_eq(tkg_table_parse("t.txt", damaged[i].text, strlen(damaged[i].text), &table),
                     TOPKGEN_BAD_TABLE, "case %zu", i);
        const char *error = topkgen_last_error();
        cr_expect(strstr(error, "t.txt") && strstr(error, damaged[i].line) &&
                      strstr(error, damaged[i].cause),
                  "case %zu: %s", i, error);
        cr_expect(!table.rules && !table.sections);
    }
}

Test(table, written_text_reads_back_and_no_part_of_it_does) {
    tkg_table table = frozen();
    char *text = take_table_text(&table);
    char *again = rewritten(text);
    cr_expect_str_eq(again, text);
    for (size_t size = 0; size + 1 < strlen(text); size++)
        cr_assert_eq(tkg_table_parse("t", text, size, &table), TOPKGEN_BAD_TABLE, "%zu", size);
    free(again);
    free(text);
}

Test(table, files_warn_of_another_gpu_and_of_other_kernels) {
    tkg_tuning tuning;
    tkg_origin gpu = {.gpu = "example gpu 80gb", .arch = "sm_90a", .sms = 132};
    cr_assert_eq(tkg_tuning_load(FROZEN, &gpu, &tuning), TOPKGEN_OK);
    cr_expect(tuning.tuned && strstr(tuning.warning, "other kernels") &&
              !strstr(tuning.warning, "SMs"));
    tkg_table_free(&tuning.table);

    gpu.sms = 16;
    setenv("TOPKGEN_TABLE", FROZEN, 1);
    cr_assert_eq(tkg_tuning_load(NULL, &gpu, &tuning), TOPKGEN_OK);
    cr_expect(tuning.tuned && strstr(tuning.warning, "16 SMs"));
    tkg_table_free(&tuning.table);

    cr_expect_eq(tkg_tuning_load(FIXTURES "/absent.txt", &gpu, &tuning), TOPKGEN_BAD_TABLE);
    cr_expect(strstr(topkgen_last_error(), "absent.txt"));
    cr_expect_eq(tkg_tuning_load(FIXTURES, &gpu, &tuning), TOPKGEN_BAD_TABLE);
}

Test(table, built_in_tables_serve_their_own_gpu_alone) {
    unsetenv("TOPKGEN_TABLE");
    tkg_tuning tuning;
    tkg_origin gpu = {.gpu = "No such GPU", .arch = "sm_90a", .sms = 132};
    for (int i = 0;; i++) {
        cr_assert_eq(tkg_tuning_load(NULL, &gpu, &tuning), TOPKGEN_OK);
        cr_expect(!tuning.tuned && strcmp(tuning.name, "untuned") == 0 && !tuning.warning[0]);
        if (!tkg_builtin_table_name(i)) break;

        tkg_table table;
        cr_assert_eq(tkg_builtin_table_parse(i, &table), TOPKGEN_OK);
        gpu = table.origin;
        cr_assert_eq(tkg_tuning_load(NULL, &gpu, &tuning), TOPKGEN_OK);
        cr_expect(strstr(tuning.name, tkg_builtin_table_name(i)), "%s is used", tuning.name);
        tkg_table_free(&tuning.table);
        tkg_table_free(&table);
        gpu.sms++;
    }
}
