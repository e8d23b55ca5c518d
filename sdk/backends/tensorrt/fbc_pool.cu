// FBC pooling: z[atom] = shrink(max over locations of (sum over rank of u * v)).
// u and v are (batch, atoms * rank, locations), and z is (batch, atoms). One warp makes one z.
// No header is included, because NVRTC would need to be told where CUDA's are.

constexpr int WARP = 32;

struct Half {
    unsigned short bits;
};

__device__ inline float widen(float value) { return value; }

__device__ inline float widen(Half value) {
#ifdef __CUDA_ARCH__
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
#else
    return host_widen(value.bits);  // The tests run this file on a CPU.
#endif
}

// fmaxf would drop a NaN, and a broken model could then say live.
__device__ inline float larger(float a, float b) { return (b > a || b != b) ? b : a; }

template <typename Value>
__device__ void pool(const Value* __restrict__ u, const Value* __restrict__ v,
                     float* __restrict__ z, int codes, int rank, int locations, float margin) {
    const int code = blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP;
    const int lane = threadIdx.x % WARP;
    if (code >= codes) return;  // Whole warps leave, so every shuffle below has all its lanes.

    const long long first = (long long)code * rank * locations;
    float peak = __int_as_float(0xff800000);  // Minus infinity: every product may be negative.
    for (int location = lane; location < locations; location += WARP) {
        float sum = 0.0f;
        for (int part = 0; part < rank; ++part) {
            const long long at = first + (long long)part * locations + location;
            sum += widen(u[at]) * widen(v[at]);
        }
        peak = larger(peak, sum);
    }
    for (int reach = WARP / 2; reach > 0; reach /= 2) {
        peak = larger(peak, __shfl_xor_sync(0xffffffffu, peak, reach));
    }
    // Shrinkage never decreases, so it commutes with the maximum.
    if (lane == 0) z[code] = peak - fminf(fmaxf(peak, -margin), margin);
}

extern "C" __global__ void fbc_pool_float(const float* u, const float* v, float* z, int codes,
                                          int rank, int locations, float margin) {
    pool(u, v, z, codes, rank, locations, margin);
}

extern "C" __global__ void fbc_pool_half(const Half* u, const Half* v, float* z, int codes,
                                         int rank, int locations, float margin) {
    pool(u, v, z, codes, rank, locations, margin);
}
