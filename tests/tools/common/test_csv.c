#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "autotune/timings.h"
#include "tools/bench/baselines.h"
#include "tools/common/csv.h"
#include "tools/common/random.h"

enum { NAME, ROWS, WIDTH, US, NOTE, COLUMN_COUNT };
enum { TRANSCRIPT_SIZE = 1024 };

static const char *const columns[COLUMN_COUNT] = {"name", "rows", "width", "us", "note"};

#define HEADER "name,rows,width,us"
#define SEMICOLONS "name;rows;width;us\n"
#define TWO_ROWS "[a 8 4096 2.5][b c 1 33000 0]"

/* A pipe cannot be rewound or measured, so it is the harder kind of file. */
static const char *piped(const char *text, size_t size) {
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    cr_assert_eq(write(ends[1], text, size), (ssize_t)size);
    cr_assert_eq(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    close(ends[0]);
    close(ends[1]);
    return "/dev/stdin";
}

static topkgen_status note_comment(const char *text, void *context) {
    char *transcript = context;
    const size_t used = strlen(transcript);
    snprintf(transcript + used, TRANSCRIPT_SIZE - used, "<%s>", text);
    return TOPKGEN_OK;
}

static topkgen_status note_row(tkg_csv_row *row, void *context) {
    int32_t rows = 0, width = 0;
    double us = 0;
    if (tkg_csv_whole(row, ROWS, 1, 1000, &rows) || tkg_csv_whole(row, WIDTH, 1, 1 << 24, &width) ||
        tkg_csv_positive(row, US, &us))
        return TOPKGEN_INVALID_ARGUMENT;
    char *transcript = context;
    const size_t used = strlen(transcript);
    snprintf(transcript + used, TRANSCRIPT_SIZE - used, "[%s %d %d %g%s]", row->cells[NAME], rows,
             width, us, row->cells[NOTE]);
    return TOPKGEN_OK;
}

static const tkg_csv_format format = {.columns = columns,
                                      .column_count = COLUMN_COUNT,
                                      .required_count = NOTE,
                                      .line_label = ":",
                                      .read_comment = note_comment,
                                      .read_row = note_row};

static void expect_read(const char *text, const char *expected) {
    char transcript[TRANSCRIPT_SIZE] = "";
    cr_expect_eq(tkg_csv_read(piped(text, strlen(text)), &format, transcript), TOPKGEN_OK, "%s\n%s",
                 text, topkgen_last_error());
    cr_expect_str_eq(transcript, expected, "%s\ngave %s", text, transcript);
}

static void expect_refused(const char *path, const char *cause) {
    char transcript[TRANSCRIPT_SIZE] = "";
    cr_expect_eq(tkg_csv_read(path, &format, transcript), TOPKGEN_INVALID_ARGUMENT, "%s", cause);
    const char *message = topkgen_last_error();
    cr_expect(strstr(message, path) && strstr(message, cause) && !strpbrk(message, "\r\n"),
              "expected '%s' in '%s'", cause, message);
}

Test(csv, every_way_to_save_a_file_gives_the_same_rows) {
    const char *const texts[] = {
        HEADER "\na,8,4096,2.5\nb c,1,33000,\n",
        HEADER "\ra,8,4096,2.5\rb c,1,33000,",
        "\xEF\xBB\xBF" HEADER "\r\na,8,4096,2.5\r\r\n\xEF\xBB\xBF\r\nb c,1,33000,\r\n",
        "US,Width,other,ROWS,Name\n2.5,4096,x,8,a\n,33000,y,1,b c\n",
        "\"name\",\"rows\",\"width\",\"us\"\n\"a\",\"8\",\"4096\",\"2.5\"\n\"b c\",1,33000,\"\"\n",
        " name , rows,width\t,us\n a\xC2\xA0, \"8\" ,\xC2\xA0 4096, 2.5 \nb c,1,33000, \n",
        "\n,,,\n" HEADER ",,\n,,,,,\na,8,4096,2.5\n \n\"\",\"\"\nb c,1,33000,,,,,,\n,\n",
        HEADER "\na,8E+00,4.096e3,2.5\nb\xC2\xA0"
               "c,1,33000,\n",
        HEADER "\na,8.0,4K,25e-1\nb c,01,33000.000,\n",
        "sep=;\n" SEMICOLONS "a;8,0;4096;2,5\n;;;\nb c;1;33000;\n",
        SEMICOLONS "a;8;4096.0;2.5\nb c;1;33000;\n",
        "name\trows\twidth\tus\na\t8\t4096\t2.5\n\t\t\t\nb c\t1\t33000\t\n",
        "Times of Monday,,,\nSource:,a test\n\n" HEADER "\na,8,4096,2.5\nb c,1,33000,\n",
        HEADER "\n# 5\" wide\na,8,4096,2.5\n#x,1,1,1\n\"# y, z\",,,\nb c,1,33000,\n# end",
        "#," HEADER "\n#1,a,8,4096,2.5\n# padded,,,,\n# plain\n#2,b c,1,33000,\n",
        "x," HEADER "\n\"1,\n\n\"\"2\"\"\",a,8,4096,2.5\n\"3;4,5\",b c,1,33000,\n",
        HEADER ",x\na,8,4096,2.5,\"\nb c,1,33000,,\"\n",
        "us," HEADER "\n9,a,8,4096,2.5\n9,b c,1,33000,\n",
    };
    for (int i = 0; i < TKG_COUNT_OF(texts); i++)
        expect_read(texts[i], TWO_ROWS);
}

Test(csv, utf16_is_read_in_either_byte_order) {
    const char text[] = HEADER "\r\na,8,4096,2.5\r\nb c,1,33000,\r\n";
    for (int low = 0; low < 2; low++) {
        char wide[2 * sizeof text] = {0}, transcript[TRANSCRIPT_SIZE] = "";
        wide[low] = '\xFF';
        wide[1 - low] = '\xFE';
        for (int i = 0; text[i]; i++)
            wide[2 + 2 * i + low] = text[i];
        cr_expect_eq(tkg_csv_read(piped(wide, sizeof wide), &format, transcript), TOPKGEN_OK);
        cr_expect_str_eq(transcript, TWO_ROWS);
    }
}

Test(csv, an_optional_column_is_read_where_it_is) {
    expect_read("note," HEADER "\n\"!,\",a,8,1M,2.5\n", "[a 8 1048576 2.5!,]");
}

Test(csv, comments_above_the_header_lose_only_their_padding) {
    expect_read("# a = 1,,,\n #b = \"x\", y ;;\n\"# c = x, y\",\"\",\"\"\n#\t\t\n" HEADER "\n# d\n",
                "< a = 1><b = \"x\", y>< c = x, y><>");
}

Test(csv, a_message_names_the_file_the_line_and_the_cause) {
    const char *const cases[][2] = {
        {"", "no header"},
        {"# only this\n", "no header"},
        {"\nsome\nother text\n", ":2: the header has no column 'name'"},
        {"name;rows;us\n", ":1: the header has no column 'width'"},
        {"a,8,4096,2.5\n" HEADER "\n", ":1: the header has no column 'name'"},
        {HEADER "\r\n\r\na,8\r\n", ":3: 2 fields, but the header has 4"},
        {HEADER "\ra,8,4096,2,5\r", ":2: 5 fields"},
        {HEADER "\n\"a,8,4096,2\nb,8,4096,2\n", ":2: 1 field,"},
        {HEADER "\n\"a\nb\",8,4096,2\nc,8,4096,\"1\n2\"\n", ":4: us is '1...'"},
        {HEADER "\na,,4096,2\n", ":2: rows is '', not a whole number from 1 to 1000"},
        {HEADER "\n#REF!,#REF!,4096,2\n", ":2: rows is '#REF!'"},
        {HEADER "\na,1001,4096,2\n", "rows is '1001'"},
        {HEADER "\na,99999999999999999999M,4096,2\n", "rows is '9999"},
        {HEADER "\na,8.5,4096,2\n", "rows is '8.5'"},
        {HEADER "\na,8,4.19E+06,2\n", "width is '4.19E+06'"},
        {HEADER "\na,8,\"4,096\",2\n", "width is '4,096'"},
        {HEADER "\na,8,\"33,000\",2\n", "thousands"},
        {SEMICOLONS "a;8;33.000;2\n", "thousands"},
        {HEADER "\na,8,4096,\"1,234\"\n", "decimal point"},
        {SEMICOLONS "a;8;4096;2,5\nb;8;4096;1.234\n", ":3: us is '1.234', but"},
        {SEMICOLONS "a;8;4096;1.234,5\n", "not a positive number"},
        {HEADER "\na,8,4096,nan\n", "not a positive number"},
        {HEADER "\na,8,4096,0\n", "not a positive number"},
        {HEADER "\na,8,4096,2 us\n", "not a positive number"},
    };
    for (int i = 0; i < TKG_COUNT_OF(cases); i++)
        expect_refused(piped(cases[i][0], strlen(cases[i][0])), cases[i][1]);
    expect_refused(piped("\xFF\xFEn\0a", 5), "UTF-16 is damaged or cut short");
    expect_refused(piped("n\0a\0", 4), "byte 2 is zero, so it is not text");
    expect_refused("/dev/zero", "byte 1 is zero");
    expect_refused(piped("PK\3\4\0", 5), ".xlsx");
    expect_refused(FIXTURES, "directory");
    expect_refused(FIXTURES "/absent.csv", "No such file");
}

Test(csv, timings_survive_a_spreadsheet) {
    const char text[] =
        "\xEF\xBB\xBF# gpu = Odd, name;;\r\n# arch = sm_90a;;\r\n\"# sms = 132\";;\r\n"
        "# kernels = 1;;\r\n"
        "route;k;bits;planned;rows;width;previous;scout_us;full_warm_us;full_cold_us;"
        "unequal_warm_us;unequal_cold_us;medium_warm_us;short_warm_us\r\n"
        "sieve blocks=4;512;32;0;8;4096,0;1;3;3,01;;;;;42,544\r\n";
    tkg_timings timings;
    cr_assert_eq(tkg_timings_read(piped(text, strlen(text)), &timings), TOPKGEN_OK, "%s",
                 topkgen_last_error());
    cr_expect_str_eq(timings.origin.gpu, "Odd, name");
    cr_expect_eq(timings.origin.sms, 132);
    const tkg_cell *cell = tkg_find_cell(&timings, (tkg_class){512, 32, false}, 8, 4096);
    cr_assert(cell && cell->count == 1);
    const tkg_entry *entry = cell->entries;
    cr_expect(entry->previous && entry->route.blocks == 4 && entry->scout_us == 3);
    cr_expect(entry->us[TKG_HEAT_FULL_WARM] == 3.01 && entry->us[TKG_HEAT_FULL_COLD] == 0);
    cr_expect(entry->us[TKG_HEAT_SHORT_WARM] == 42.544);
    tkg_timings_free(&timings);

    cr_expect_neq(tkg_timings_read(piped(text, strlen(text) - 9), &timings), TOPKGEN_OK);
    cr_expect(strstr(topkgen_last_error(), "line 6: ") &&
              strstr(topkgen_last_error(), "may be cut short"));
}

Test(csv, baselines_match_by_value_and_name_a_line_that_cannot, .init = cr_redirect_stderr) {
    const char text[] = "gpu,rows,width,lengths,scores,k,cache,Best peer us\n"
                        "H100,all,,full,normal,512,warm,1\n"
                        "H100,2,4096,full,normal,512,hot,1\n"
                        "H100,2.0,4096.0,Full,Normal,512.0,Warm,7.5";
    tkg_baselines baselines;
    cr_assert_eq(tkg_baselines_read(piped(text, strlen(text)), "H100", &baselines), TOPKGEN_OK);
    const tkg_workload workload = {.rows = 2, .width = 4096, .k = 512};
    const tkg_baseline *found = tkg_baselines_find(&baselines, &workload, false);
    cr_expect(found && found->peer_us == 7.5);
    tkg_baselines_free(&baselines);
    fflush(stderr);
    cr_expect_stderr_eq_str("/dev/stdin:2: rows is 'all', not a whole number from 1 to 2147483647 "
                            "in plain digits; the line is left out\n"
                            "/dev/stdin:3: cache 'hot' is unknown; the line is left out\n"
                            "/dev/stdin:4: warning: the file may be cut short: if this line is "
                            "whole, end it with a newline\n");
}
