#include <string.h>

#include "core/route_text.h"
#include "core/tuning.h"
#include "ops/topk/operator.h"
#include "support/table_text.h"

#define FROZEN FIXTURES "/format-1.txt"
#define RELEASED FIXTURES "/h100-format-1.txt"
#define HEAD "topkgen-table 1\ngpu = A GPU\narch = sm_90a\nsms = 4\nkernels = ab\n"
#define HEAD_2 "topkgen-table 2\ngpu = A GPU\narch = sm_90a\nsms = 4\n[topk]\nepoch = 1\n"
#define SECTION "[k=512 bits=32 planned=no]\n"

static char *rewritten(const char *text) {
    tkg_table table = parse_table(text);
    return take_table_text(&table);
}

Test(table, shapes_take_the_first_rule_that_covers_them) {
    static const struct {
        tkg_shape shape;
        int section, first, count;
    } lookups[] = {
        {{.rows = 8, .width = 8192, .k = 512}, 0, 0, 1},
        {{.rows = 1, .width = 8193, .k = 512}, 0, 1, 1},
        {{.rows = 8, .width = 65537, .k = 512}, 0, 2, 2},
        {{.rows = 9, .width = 600, .k = 512}, 0, 4, 1},
        {{.rows = 9, .width = 1 << 21, .k = 512}, 0, 5, 1},
        {{.rows = INT32_MAX, .width = 1 << 24, .k = 512}, 0, 5, 1},
        {{.rows = 64, .width = 9000, .k = 512, .planned = true}, 1, 0, 1},
        {{.rows = 65, .width = 9000, .k = 512, .planned = true}, 0, 4, 1},
        {{.rows = 1, .width = 4096, .k = 511, .planned = true}, 2, 0, 1},
        {{.rows = 1, .width = 4097, .k = 511}, 0, 0, 0},
        {{.rows = 1, .width = 4097, .k = 512, .dtype = TOPKGEN_F16}, 3, 0, 1},
    };
    tkg_table table = read_table(FROZEN);
    const tkg_section *sections = table.parts->sections;
    for (size_t i = 0; i < sizeof lookups / sizeof *lookups; i++) {
        const tkg_rule *rules = sections->rules;
        cr_expect_eq(tkg_rules_for(table.parts, &lookups[i].shape, &rules), lookups[i].count, "%zu",
                     i);
        cr_expect_eq(rules, &sections[lookups[i].section].rules[lookups[i].first], "%zu", i);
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
    cr_expect(tkg_route_equal(&sections[1].rules->route, &pool));
    cr_expect_str_eq(table.origin.gpu, "Example GPU 80GB");
    tkg_table_free(&table);
}

static uint64_t digest_of_rules(const tkg_part *part, tkg_shape shape, uint64_t digest) {
    for (shape.width = 2048; shape.width <= 1 << 24;
         shape.width += shape.width < 1 << 16 ? 1024 : shape.width / 8) {
        const tkg_rule *rules = NULL;
        const int count = tkg_rules_for(part, &shape, &rules);
        char text[TKG_ROUTE_TEXT_SIZE];
        for (int i = 0; i < count; i++)
            for (const char *at = tkg_route_text(&rules[i].route, text); *at; at++)
                digest = digest * 31 + (unsigned char)*at;
    }
    return digest;
}

static void expect_the_meaning_of_release_0_1_0(const tkg_table *table) {
    static const int32_t ks[] = {100, 512, 1024, 2048};
    uint64_t digest = 0;
    for (int kind = 0; kind < 16; kind++) {
        tkg_shape shape = {
            .k = ks[kind % 4], .dtype = kind & 4 ? TOPKGEN_BF16 : TOPKGEN_F32, .planned = kind & 8};
        for (shape.rows = 1; shape.rows < 5000; shape.rows += 1 + shape.rows / 8)
            digest = digest_of_rules(table->parts, shape, digest);
    }
    /* Both come from that release's own reader and lookup. */
    cr_expect_eq(count_rules(table), 2929);
    cr_expect_eq(digest, 0x7819d231f893bea9);
    cr_expect_not(table->parts->has_gates);
}

Test(table, the_released_h100_table_keeps_its_meaning_even_when_rewritten) {
    tkg_tuning tuning;
    cr_assert_eq(tkg_tuning_load(RELEASED, NULL, &tuning), TOPKGEN_OK);
    cr_expect_eq(tuning.table.parts->epoch, 1);
    cr_expect_eq(tuning.warning[0] != 0, tkg_topk.epoch != 1);
    expect_the_meaning_of_release_0_1_0(&tuning.table);

    char *text = take_table_text(&tuning.table);
    tkg_table table = parse_table(text);
    expect_the_meaning_of_release_0_1_0(&table);
    tkg_table_free(&table);
    free(text);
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

Test(table, hand_edits_of_thresholds_change_nothing) {
    char *plain =
        rewritten(HEAD_2 "sieve_1 max_rows=1K shape=256x2\n[planned]\n"
                         "split max_rows=max\n" SECTION "8<rows<=9 width<=4K resident\nend\n");
    char *edited = rewritten("\xEF\xBB\xBFtopkgen-table 2\r\nsms=4\r\ngpu=A GPU\r\narch=sm_90a\r\n"
                             "[ TopK ] # ours\r\n\tSIEVE_1  Shape = 256X2\tmax_rows=1024 \r\n"
                             "epoch=1\r\n\r\n[Planned]\r\nsplit max_rows=MAX\r\nsieve_1\r\n" SECTION
                             "8 < rows <= 9  0<width<=4096 resident\r\nend");
    cr_expect_str_eq(edited, plain);
    free(edited);
    free(plain);
}

Test(table, damage_is_refused_with_its_line) {
#define GATE(text) HEAD_2 text "\nend\n", "line 7"
#define RULE(text) HEAD SECTION text "\nend\n", "line 7"
    static const struct {
        const char *text, *line, *cause;
    } damaged[] = {
        {"", "line 1", "empty"},
        {"\xFF\xFEt", "line 1", "UTF-16"},
        {"rows,width\n", "line 1", "topkgen-table"},
        {"topkgen-table 3\n", "line 1", "update topkgen"},
        {"topkgen-table 1\r\ngpu = A\r\nend\r\n", "line 3", "arch"},
        {HEAD "sms = 5\n", "line 6", "twice"},
        {HEAD "colour = red\n", "line 6", "'colour'"},
        {HEAD "rows<=1 width<=1 sieve\nend\n", "line 6", "section"},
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
        {RULE("split max_rows=1"), "'split'"},
        {"topkgen-table 2\ngpu = A\narch = a\nsms = 1\n[sort]\n", "line 5", "'topk'"},
        {"topkgen-table 2\ngpu = A\narch = a\nsms = 1\n[topk]\nend\n", "line 6", "epoch"},
        {HEAD_2 "split\nsplit\n", "line 8", "twice"},
        {HEAD_2 SECTION "[planned]\n", "line 8", "next heading"},
        {HEAD_2 SECTION "9<rows<=9 width<=1 sieve\n", "line 8", "no shape"},
        {GATE("[topk]"), "twice"},
        {GATE("epoch = 2"), "twice"},
        {GATE("splits max_rows=1"), "'splits'"},
        {GATE("split rows=1"), "max_rows"},
        {GATE("split max_rows=1 max_rows=2"), "twice"},
        {GATE("split max_rows=-1"), "max_rows"},
        {GATE("split max_rows=1,000"), "',000'"},
        {GATE("split shape=128x9"), "512x1"},
        {GATE("rows<=1 width<=1 sieve"), "section"},
    };
    for (size_t i = 0; i < sizeof damaged / sizeof *damaged; i++) {
        tkg_table table;
        cr_expect_eq(tkg_table_parse("t.txt", damaged[i].text, strlen(damaged[i].text), &table),
                     TOPKGEN_BAD_TABLE, "case %zu", i);
        const char *error = topkgen_last_error();
        cr_expect(strstr(error, "t.txt") && strstr(error, damaged[i].line) &&
                      strstr(error, damaged[i].cause),
                  "case %zu: %s", i, error);
        cr_expect(!table.parts);
    }
}

Test(table, written_text_reads_back_and_no_part_of_it_does) {
    static const char *const paths[] = {FROZEN, FIXTURES "/format-2.txt"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        tkg_table table = read_table(paths[i]);
        char *text = take_table_text(&table);
        char *again = rewritten(text);
        cr_expect_str_eq(again, text);
        for (size_t size = 0; size + 1 < strlen(text); size++)
            cr_assert_eq(tkg_table_parse("t", text, size, &table), TOPKGEN_BAD_TABLE, "%zu", size);
        free(again);
        free(text);
    }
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
