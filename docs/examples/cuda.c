/* The best 2048 of 65536 scores on a GPU, in a program that uses the CUDA runtime.
 *   nvcc cuda.c $(pkg-config --cflags --libs topkgen) */
#include <stdio.h>

#include <cuda_runtime_api.h>
#include <topkgen.h>

enum { WIDTH = 65536, K = 2048 };

static int fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    return 1;
}

static int print_winners(topkgen_handle *handle, float *scores, int32_t *winners) {
    for (int i = 0; i < WIDTH; i++)
        scores[i] = (float)(i % 32);

    topkgen_args args = TOPKGEN_ARGS_INIT;
    args.scores = scores;
    args.rows = 1;
    args.width = WIDTH;
    args.k = K;
    args.out = winners;
    if (topkgen_select(handle, &args, cudaStreamPerThread) != TOPKGEN_OK)
        return fail(topkgen_last_error());

    const cudaError_t error = cudaStreamSynchronize(cudaStreamPerThread);
    if (error != cudaSuccess) return fail(cudaGetErrorString(error));
    printf("%d %d ... %d\n", winners[0], winners[1], winners[K - 1]); /* 31 63 ... 65535 */
    return 0;
}

int main(void) {
    topkgen_handle *handle = NULL;
    if (topkgen_create(NULL, &handle) != TOPKGEN_OK) return fail(topkgen_last_error());

    void *scores = NULL, *winners = NULL;
    cudaError_t error = cudaMallocManaged(&scores, WIDTH * sizeof(float), cudaMemAttachGlobal);
    if (error == cudaSuccess)
        error = cudaMallocManaged(&winners, K * sizeof(int32_t), cudaMemAttachGlobal);
    const int result = error == cudaSuccess ? print_winners(handle, scores, winners)
                                            : fail(cudaGetErrorString(error));
    cudaFree(winners);
    cudaFree(scores);
    topkgen_destroy(handle);
    return result;
}
