/* Including the toolkit's headers first makes cuda/abi.h check its constants and layouts too. */
#if __has_include(<cudaTypedefs.h>)
#include <cudaTypedefs.h>
#endif

#include <criterion/criterion.h>
#include <string.h>

#include "backends/cuda/driver.h"

Test(driver, symbols_and_types_are_the_toolkits) {
#ifdef CUDA_VERSION
/* NOLINTBEGIN(bugprone-macro-parentheses): a type, not an expression */
#define CHECK_TYPE(name, suffix, version, parameters)                                              \
    cr_expect(__builtin_types_compatible_p(PFN_##name##_v##version, CUresult(*) parameters), #name);
    /* NOLINTEND(bugprone-macro-parentheses) */
    TKG_CUDA_FUNCTIONS(CHECK_TYPE)

/* A suffix is right only if the header gives the function the same one. */
#define EXPANDED(name) #name
#define CHECK_SYMBOL(name, suffix, version, parameters)                                            \
    cr_expect(sizeof(suffix) == 1 || strcmp(#name suffix, EXPANDED(name)) == 0, #name);
    TKG_CUDA_FUNCTIONS(CHECK_SYMBOL)
#else
    cr_skip_test("needs the CUDA Toolkit: run ./configure --install-missing --arch=sm_90a");
#endif
}

Test(driver, a_launch_carries_its_cluster_and_pdl) {
    CUlaunchAttribute attributes[TKG_CUDA_ATTRIBUTES];
    const tkg_launch launch = {.grid_x = 3, .grid_y = 4, .threads = 256, .pdl = true};
    const CUlaunchConfig config = tkg_cuda_config(&launch, NULL, attributes);
    cr_assert_eq(config.numAttrs, 2);
    cr_expect_eq(config.attrs[0].value.clusterDim.y, 4);
    cr_expect_eq(config.attrs[1].value.programmaticStreamSerializationAllowed, 1);
}
