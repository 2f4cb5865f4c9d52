__device__ __forceinline__ float twice(float value)
{
    return value * 2;
}

__global__ void scale(float *values, int count) // scale
{
    if (threadIdx.x < count)
        values[threadIdx.x] = twice(values[threadIdx.x]);
}

namespace ops
{
template <typename Value> __global__ void fill(Value *values, Value value) // fill
{
    values[threadIdx.x] = value;
}
template __global__ void fill(int *, int);
} // namespace ops

extern "C" __global__ void clear(float *values) // clear
{
    values[threadIdx.x] = 0;
}
