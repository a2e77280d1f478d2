// The argument chooses a mistake, or a feature that fragprobe lacks.
#include <stdio.h>
#include <string.h>

__global__ void fetch(cudaTextureObject_t t, int x, float *out) { *out = tex1Dfetch<float>(t, x); }
__global__ void blend(cudaTextureObject_t t, float x, float *out) { *out = tex2D<float>(t, x, .5f); }
__global__ void gather(cudaTextureObject_t t, float *out) { *out = tex2Dgather<float4>(t, 0, 0).x; }
__global__ void level(cudaTextureObject_t t, float *out) { *out = tex2DLod<float>(t, 0, 0, 1); }
__global__ void put(cudaSurfaceObject_t s) { surf2Dwrite(blockIdx.x + 1.f, s, 0, 0); }
__global__ void put_and_blend(cudaSurfaceObject_t s, cudaTextureObject_t t, float *out) {
  surf2Dwrite(1.f, s, 0, 0);
  *out = tex2D<float>(t, .5f, .5f);
}

int main(int, char **argv) {
  auto is = [&](const char *name) { return !strcmp(argv[1], name); };
  float *out, value;
  cudaMalloc(&out, 4);
  auto format = cudaCreateChannelDesc<float>();
  if (is("compressed")) format = cudaCreateChannelDesc<cudaChannelFormatKindUnsignedBlockCompressed1>();
  cudaResourceDesc array = {}, linear = {cudaResourceTypeLinear};
  cudaMallocArray(&array.res.array.array, &format, 4, 4, cudaArraySurfaceLoadStore);
  linear.res.linear = {out, format, 64};
  cudaTextureDesc how = {};
  how.filterMode = cudaFilterModeLinear, how.sRGB = is("srgb");
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  cudaCreateTextureObject(&texture, is("long") ? &linear : &array, &how, nullptr);
  cudaCreateSurfaceObject(&surface, &array);
  cudaStream_t other;
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);

  put<<<is("blocks") ? 2 : 1, 1>>>(surface);  // only the first texel is ever written
  if (is("destroyed")) cudaDestroyTextureObject(texture);
  if (is("freed")) cudaFreeArray(array.res.array.array);
  if (is("long") || is("shape")) fetch<<<1, 1>>>(texture, 1, out);
  if (is("gather")) gather<<<1, 1>>>(texture, out);
  if (is("level")) level<<<1, 1>>>(texture, out);
  if (is("stale")) put_and_blend<<<1, 1>>>(surface, texture, out);
  blend<<<1, 1, 0, is("streams") ? other : 0>>>(is("null") ? 0 : texture, is("unwritten") ? .6f : .5f, out);
  cudaDeviceSynchronize();
  cudaMemcpy(&value, out, 4, cudaMemcpyDeviceToHost);
  printf("%g\n", value);
}
