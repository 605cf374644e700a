#include <criterion/criterion.h>

#include "templates/ops/indexer/window.h"
#include "tools/common/random.h"

static void expect_exact(uint32_t by, uint32_t number) {
    if (tkg_divide(number, tkg_divisor_of(by)) != number / by)
        cr_assert_fail("%u / %u", number, by);
}

Test(divisor, is_exact_beside_every_kind_of_multiple) {
    tkg_random random = {1};
    for (uint32_t round = 1; round <= 100000; round++) {
        const uint32_t drawn = (uint32_t)tkg_random_between(&random, 1, INT32_MAX >> round % 31);
        const uint32_t by = round <= 1024 ? round : drawn, last_multiple = INT32_MAX / by * by;
        const uint32_t numbers[] = {0, by - 1, by, last_multiple - 1, last_multiple, INT32_MAX};
        for (size_t at = 0; at < sizeof numbers / sizeof *numbers; at++)
            expect_exact(by, numbers[at]);
    }
    expect_exact(INT32_MAX, INT32_MAX - 1);
    expect_exact(INT32_MAX, INT32_MAX);
    cr_expect_eq(tkg_divide(7, tkg_divisor_of(0)), 7);
}
