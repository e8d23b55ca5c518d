// A fake CUDA driver, whose cuLaunchKernel runs the FBC kernel's own source on the CPU.
//
// A warp's lanes run one after another, again and again: each pass learns what the lanes offer to
// one more shuffle. That shows the arithmetic and the indexing, and nothing of a GPU's timing.
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <vector>

#define __device__
#define __global__

static thread_local struct { int x; } blockIdx, blockDim, threadIdx;
static thread_local std::vector<std::array<float, 32>> offers;
static thread_local size_t shuffles;

static float __shfl_xor_sync(unsigned, float value, int reach) {
    if (shuffles == offers.size()) offers.emplace_back();
    auto& offered = offers[shuffles++];
    offered[threadIdx.x % 32] = value;
    return offered[(threadIdx.x % 32) ^ reach];
}

static float __int_as_float(unsigned bits) {
    float value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

static float host_widen(unsigned short bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? std::ldexp(fraction, -24)
                                       : std::ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -size : size;
}

#include "fbc_pool.cu"

template <typename Value, typename Kernel>
static void run_warp(Kernel kernel, int warp, void** given) {
    offers.clear();
    for (size_t pass = 0; pass <= offers.size(); ++pass) {
        for (int lane = 0; lane < 32; ++lane) {
            threadIdx.x = 32 * warp + lane;
            shuffles = 0;
            kernel(*(Value**)given[0], *(Value**)given[1], *(float**)given[2], *(int*)given[3],
                   *(int*)given[4], *(int*)given[5], *(float*)given[6]);
            if (shuffles != offers.size()) std::abort();  // On a GPU, this warp would hang.
        }
    }
}

extern "C" {

void* last_stream;

int cuCtxGetDevice(int* device) { return *device = 0; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
    *value = attribute == 75 ? 8 : 7;
    return 0;
}

int cuModuleLoadData(void**, const char* image) { return std::strncmp(image, "\177ELF", 4) ? 200 : 0; }

int cuModuleGetFunction(void** function, void*, const char* name) {
    *function = !std::strcmp(name, "fbc_pool_float")  ? (void*)fbc_pool_float
                : !std::strcmp(name, "fbc_pool_half") ? (void*)fbc_pool_half
                                                      : nullptr;
    return *function ? 0 : 500;
}

int cuLaunchKernel(void* function, int blocks, int, int, int threads, int, int, int, void* stream,
                   void** given, void**) {
    if (blocks < 1 || threads % 32) return 1;
    last_stream = stream;
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
        for (int warp = 0; warp < threads / 32; ++warp) {
            if (function == (void*)fbc_pool_half) run_warp<Half>(fbc_pool_half, warp, given);
            else run_warp<float>(fbc_pool_float, warp, given);
        }
    }
    return 0;
}
}
