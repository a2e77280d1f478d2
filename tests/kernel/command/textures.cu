// Arrays, textures and surfaces. With no argument it shows all that does not end in a fault.
#include <cuda.h>
#include <cuda_fp16.h>

#include "answers.cuh"

enum Shape { FETCH, D1, D2, D3, LAYERS_1D, LAYERS_2D, CUBE, CUBES, WHOLE_2D, WHOLE_3D, WHOLE_LAYERS };
const auto IN = cudaMemcpyHostToDevice, OUT = cudaMemcpyDeviceToHost, WITHIN = cudaMemcpyDeviceToDevice;
const auto FLOAT = cudaCreateChannelDesc<float>();
using Points = std::vector<float4>;  // w is the layer

__global__ void sample(cudaTextureObject_t t, Shape shape, float4 *points) {
  float4 p = points[threadIdx.x], &v = points[threadIdx.x];
  if (shape == FETCH) v = tex1Dfetch<float4>(t, p.x);
  if (shape == D1) v = tex1D<float4>(t, p.x);
  if (shape == D2) v = tex2D<float4>(t, p.x, p.y);
  if (shape == D3) v = tex3D<float4>(t, p.x, p.y, p.z);
  if (shape == LAYERS_1D) v = tex1DLayered<float4>(t, p.x, p.w);
  if (shape == LAYERS_2D) v = tex2DLayered<float4>(t, p.x, p.y, p.w);
  if (shape == CUBE) v = texCubemap<float4>(t, p.x, p.y, p.z);
  if (shape == CUBES) v = texCubemapLayered<float4>(t, p.x, p.y, p.z, p.w);
  if (shape == WHOLE_2D)
    asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
        : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(t), "r"(int(p.x)), "r"(int(p.y)));
  if (shape == WHOLE_3D)
    asm("tex.3d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6, %7, %7}];"
        : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(t), "r"(int(p.x)), "r"(int(p.y)), "r"(int(p.z)));
  if (shape == WHOLE_LAYERS)
    asm("tex.a2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6, %7, %7}];"
        : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(t), "r"(int(p.w)), "r"(int(p.x)), "r"(int(p.y)));
}

__global__ void measure(cudaTextureObject_t t, cudaSurfaceObject_t s, int *out) {
  asm("txq.width.b32 %0, [%1];" : "=r"(out[0]) : "l"(t));
  asm("txq.height.b32 %0, [%1];" : "=r"(out[1]) : "l"(t));
  asm("txq.depth.b32 %0, [%1];" : "=r"(out[2]) : "l"(t));
  asm("suq.width.b32 %0, [%1];" : "=r"(out[3]) : "l"(s));
  asm("suq.height.b32 %0, [%1];" : "=r"(out[4]) : "l"(s));
  asm("suq.depth.b32 %0, [%1];" : "=r"(out[5]) : "l"(s));
}

template <class T, cudaSurfaceBoundaryMode mode>
__global__ void touch(cudaSurfaceObject_t s, Shape shape, int4 at, T *value, bool writes) {
  if (shape == D1) writes ? surf1Dwrite(*value, s, at.x, mode) : surf1Dread(value, s, at.x, mode);
  if (shape == D2) writes ? surf2Dwrite(*value, s, at.x, at.y, mode) : surf2Dread(value, s, at.x, at.y, mode);
  if (shape == D3)
    writes ? surf3Dwrite(*value, s, at.x, at.y, at.z, mode) : surf3Dread(value, s, at.x, at.y, at.z, mode);
  if (shape == LAYERS_1D)
    writes ? surf1DLayeredwrite(*value, s, at.x, at.w, mode) : surf1DLayeredread(value, s, at.x, at.w, mode);
  if (shape == LAYERS_2D)
    writes ? surf2DLayeredwrite(*value, s, at.x, at.y, at.w, mode) : surf2DLayeredread(value, s, at.x, at.y, at.w, mode);
}

std::vector<float> counting(int count = 1024) {
  std::vector<float> values(count);
  for (int i = 0; i < count; i++) values[i] = i + 1;
  return values;
}

std::vector<unsigned char> bytes() {
  std::vector<unsigned char> values(1024);
  for (int i = 0; i < 1024; i++) values[i] = i * 37 + 128;
  return values;
}

cudaMemcpy3DParms upload_of(cudaArray_t array, const void *data) {
  cudaChannelFormatDesc f;
  cudaExtent e;
  cudaArrayGetInfo(&f, &e, nullptr, array);
  e = {e.width, e.height + !e.height, e.depth + !e.depth};
  return {nullptr, {}, {(void *)data, e.width * (f.x + f.y + f.z + f.w) / 8, e.width, e.height}, array, {}, {}, e, IN};
}

cudaResourceDesc filled(cudaExtent extent, unsigned flags = 0, cudaChannelFormatDesc format = FLOAT,
                        const void *data = counting().data()) {
  cudaResourceDesc resource = {};
  cudaMalloc3DArray(&resource.res.array.array, &format, extent, flags);
  auto box = upload_of(resource.res.array.array, data);
  cudaMemcpy3D(&box);
  return resource;
}

cudaResourceDesc linear(void *data, size_t size, cudaChannelFormatDesc format = FLOAT) {
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {data, format, size};
  return resource;
}

cudaResourceDesc pitched(void *data, size_t width, size_t height, size_t pitch) {
  cudaResourceDesc resource = {cudaResourceTypePitch2D};
  resource.res.pitch2D = {data, FLOAT, width, height, pitch};
  return resource;
}

cudaTextureDesc sampling(int mode = 1, int filters = 0, int is_normalised = 0, int scales = 0) {
  auto m = cudaTextureAddressMode(mode);
  return {{m, m, m}, cudaTextureFilterMode(filters), cudaTextureReadMode(scales), 0, {}, is_normalised};
}

void show(cudaTextureObject_t texture, Shape shape, const Points &points, bool as_bits = false) {
  float4 *values = upload(points);
  sample<<<1, points.size()>>>(texture, shape, values);
  for (float4 v : download(values, points.size())) {
    unsigned bits[4];
    memcpy(bits, &v, sizeof v);
    as_bits ? printf(" %x,%x,%x,%x", bits[0], bits[1], bits[2], bits[3]) : printf(" %.9g", v.x);
  }
  puts("");
  cudaFree(values);
}

void show(const char *name, cudaResourceDesc resource, cudaTextureDesc how, Shape shape, const Points &points,
          bool as_bits = false) {
  cudaTextureObject_t texture;
  int status = cudaCreateTextureObject(&texture, &resource, &how, nullptr);
  printf("%s, mode %d filter %d normalised %d read %d:", name, how.addressMode[0], how.filterMode, how.normalizedCoords,
         how.readMode);
  if (status) return (void)printf(" error %d\n", status);
  show(texture, shape, points, as_bits);
  cudaDestroyTextureObject(texture);
}

void coordinates() {
  auto row = filled({5}), plane = filled({5, 3}), box = filled({5, 3, 2});
  auto rows = pitched(upload(counting()), 5, 3, 32);
  for (int variant = 0; variant < 16; variant++) {
    auto how = sampling(variant % 4, variant / 4 % 2, variant / 8);
    how.borderColor[0] = 64;
    Points points;
    for (float x : {-7.3f, -1.f, -.01f, 0.f, .2f, .5f, .502f, .6f, .999f, 1.f, 1.37f, 4.75f, 5.f, 9.1f, 1e9f, -INFINITY, NAN})
      points.push_back({x, int(points.size()) * .3f - 1, 2.1f - int(points.size()) * .17f});
    show("1D", row, how, D1, points), show("2D", plane, how, D2, points), show("3D", box, how, D3, points);
    if (variant % 5 == 0) show("pitched", rows, how, D2, points);
  }
  auto mixed = sampling(0, 0, 1);
  mixed.addressMode[1] = cudaAddressModeClamp, mixed.addressMode[2] = cudaAddressModeMirror;
  show("mixed", box, mixed, D3, {{1.1, 1.1, 1.1}, {-.3, -.3, -.7}});
  Points whole = {{-1}, {0}, {1, 1, 1}, {4, 2}, {5}, {1, 3}, {1, -1}, {1, 1, 2}};
  for (auto how : {sampling(0), sampling(1, 1), sampling(3), sampling(0, 0, 1)}) {
    how.borderColor[0] = 64;
    show("linear", linear(upload(counting()), 22), how, FETCH, whole);
    show("integers 2D", plane, how, WHOLE_2D, whole), show("integers 3D", box, how, WHOLE_3D, whole);
  }
}

void shapes() {
  Points points = {{.7, .6, .6, 0}, {1.5, 1.25, 1.5, 1}, {3.5, 2.5, .5, 2}, {1.5, .5, .5, 3}, {1.5, .5, .5, -1}, {9, 0, 0, 1},
                   {1.5, .5, .5, 65537}};
  Points rays = {{1, .3, -.6}, {-2, .3, -.6, 1}, {.3, 1, -.6}, {.3, -1, .9, 1}, {.3, -.6, 1, 2}, {.99, -.6, -1, -1},
                 {1, 1, 0},    {1, 0, -1},       {0, -1, 1},   {-1, -1, -1},    {0, 0, 0}};
  for (auto how : {sampling(1), sampling(1, 1), sampling(3, 1), sampling(0, 1, 1), sampling(3, 1, 1)}) {
    show("1D layers", filled({4, 0, 3}, cudaArrayLayered), how, LAYERS_1D, points);
    show("2D layers", filled({4, 3, 3}, cudaArrayLayered), how, LAYERS_2D, points);
    show("integers, layers", filled({4, 3, 3}, cudaArrayLayered), how, WHOLE_LAYERS, points);
    show("cube", filled({4, 4, 6}, cudaArrayCubemap), how, CUBE, rays);
    show("cubes", filled({4, 4, 12}, cudaArrayCubemap | cudaArrayLayered), how, CUBES, rays);
  }
  for (auto how : {sampling(1, 1), sampling(3), sampling(3, 1)}) {
    show("1D of one row", filled({4, 1}), how, D1, points), show("1D of 2D", filled({4, 3}), how, D1, points);
    show("2D of 1D", filled({4}), how, D2, points);
  }
}

void formats() {
  for (int kind = 0; kind < 3; kind++)
    for (int bits : {8, 16, 32})
      for (int channels : {1, 2, 4}) {
        if (kind == cudaChannelFormatKindFloat && bits == 8) continue;
        int y = bits * (channels > 1), z = bits * (channels > 2);
        auto format = cudaCreateChannelDesc(bits, y, z, z, cudaChannelFormatKind(kind));
        auto array = filled({4}, 0, format, bytes().data());
        std::string name = "kind " + std::to_string(kind) + " " + std::to_string(bits) + "x" + std::to_string(channels);
        for (int scales : {0, 1}) {
          auto how = sampling(3, 0, 0, scales);
          how.borderColor[0] = .3, how.borderColor[1] = -2, how.borderColor[2] = 300, how.borderColor[3] = 1;
          show(name.c_str(), array, how, D1, {{0}, {3}, {4}}, true);
          if (channels == 2) show(name.c_str(), array, sampling(1, 1, 0, scales), D1, {{.5}, {1.2}}, true);
          if (channels == 1) show(name.c_str(), linear(upload(bytes()), 16, format), how, FETCH, {{1}, {16}}, true);
        }
      }
}

template <class T, cudaSurfaceBoundaryMode mode>
void show_surface(Shape shape, cudaExtent extent, unsigned flags, const std::vector<int4> &places) {
  auto resource = filled(extent, flags | cudaArraySurfaceLoadStore, FLOAT, bytes().data());
  cudaSurfaceObject_t surface;
  printf("surface %d, %zu bytes, mode %d: %d", shape, sizeof(T), mode, cudaCreateSurfaceObject(&surface, &resource));
  T *value = (T *)upload(bytes());
  for (int4 at : places) {
    touch<T, mode><<<1, 1>>>(surface, shape, at, value, false);
    printf(" ");
    for (unsigned char byte : download((unsigned char *)value, sizeof(T))) printf("%02x", byte);
  }
  cudaMemset(value, 0, sizeof(T));
  for (int4 at : places) touch<T, mode><<<1, 1>>>(surface, shape, at, value, true);
  auto after = bytes();
  auto box = upload_of(resource.res.array.array, after.data());
  std::swap(box.srcArray, box.dstArray), std::swap(box.srcPtr, box.dstPtr), box.kind = OUT;
  printf(", status %d, changed", cudaMemcpy3D(&box));
  for (size_t i = 0; i < after.size(); i++)
    if (after[i] != bytes()[i]) printf(" %zu", i);
  puts("");
  cudaDestroySurfaceObject(surface);
}

template <cudaSurfaceBoundaryMode mode>
void surfaces_at_edges() {
  std::vector<int4> places = {{16, 1, 1, 1}, {-16, 1, 0, 0}, {32, 0, 1, 1}, {0, 3, 0, 0}, {0, -1, 2, 2}, {0, 1, -1, -1},
                              {0, 2, 0, 65536}};
  show_surface<int, mode>(D1, {6}, 0, places), show_surface<int, mode>(D3, {6, 3, 2}, 0, places);
  show_surface<int, mode>(LAYERS_1D, {6, 0, 2}, cudaArrayLayered, places);
  show_surface<int, mode>(LAYERS_2D, {6, 3, 2}, cudaArrayLayered, places);
  show_surface<char, mode>(D2, {6, 3}, 0, places), show_surface<short2, mode>(D2, {6, 3}, 0, places);
  show_surface<long long, mode>(D2, {6, 3}, 0, places), show_surface<int4, mode>(D2, {6, 3}, 0, places);
}

void surfaces() {
  surfaces_at_edges<cudaBoundaryModeZero>(), surfaces_at_edges<cudaBoundaryModeClamp>();
  show_surface<int, cudaBoundaryModeTrap>(LAYERS_2D, {2, 2, 6}, cudaArrayCubemap, {{4, 1, 0, 5}});
  for (auto resource : {filled({5}, 2), filled({5, 3}, 2), filled({5, 3, 2}, 2), filled({5, 0, 2}, 3), filled({5, 3, 2}, 3),
                        filled({2, 2, 6}, 6), filled({2, 2, 12}, 7)}) {
    cudaTextureObject_t texture;
    cudaSurfaceObject_t surface;
    auto how = sampling();
    cudaCreateTextureObject(&texture, &resource, &how, nullptr), cudaCreateSurfaceObject(&surface, &resource);
    int *sizes = upload(std::vector<int>(6));
    measure<<<1, 1>>>(texture, surface, sizes);
    for (int size : download(sizes, 6)) printf(" %d", size);
    puts("");
  }
}

int allocate(cudaExtent extent, unsigned flags = 0, cudaChannelFormatDesc format = FLOAT) {
  cudaArray_t array;
  int status = cudaMalloc3DArray(&array, &format, extent, flags);
  return status ? status : array ? cudaFreeArray(array) : -1;
}

int create(cudaResourceDesc resource, cudaTextureDesc how = sampling()) {
  cudaTextureObject_t texture;
  int status = cudaCreateTextureObject(&texture, &resource, &how, nullptr);
  return status ? status : cudaDestroyTextureObject(texture);
}

void show_array(cudaArray_t array) {
  float values[12];
  cudaMemcpy2DFromArray(values, 16, array, 0, 0, 16, 3, OUT);
  for (float value : values) printf(" %g", value);
  puts("");
}

void calls() {
  auto kind = cudaChannelFormatKindFloat, whole = cudaChannelFormatKindSigned;
  SHOW(allocate({0})), SHOW(allocate({0, 4})), SHOW(allocate({4, 0, 4})), SHOW(allocate({4, 4}, cudaArrayLayered));
  SHOW(allocate({4, 3, 6}, cudaArrayCubemap)), SHOW(allocate({4, 4, 12}, cudaArrayCubemap)), SHOW(allocate({4, 4, 7}, 5));
  SHOW(allocate({131072})), SHOW(allocate({131073})), SHOW(allocate({1, 65537})), SHOW(allocate({1, 1, 16385}));
  SHOW(allocate({1, 1, 32769})), SHOW(allocate({16385, 1, 1})), SHOW(allocate({1, 1, 2049}, cudaArrayLayered));
  SHOW(allocate({32769}, cudaArraySurfaceLoadStore)), SHOW(allocate({4}, 1 << 20));
  SHOW(allocate({4, 4}, cudaArrayTextureGather)), SHOW(allocate({4}, cudaArrayTextureGather));
  SHOW(allocate({4}, 0, {32, 32, 32, 0, kind})), SHOW(allocate({4}, 0, {8, 0, 0, 0, kind}));
  SHOW(allocate({4}, 0, {8, 16, 0, 0, whole})), SHOW(allocate({4}, 0, {64, 0, 0, 0, whole}));
  SHOW(allocate({4}, 0, cudaCreateChannelDesc<double>()));
  SHOW(cudaFreeArray(nullptr)), SHOW(cudaDestroyTextureObject(0)), SHOW(cudaDestroySurfaceObject(0));

  auto resource = filled({4, 3}), found = resource;
  cudaArray_t array = resource.res.array.array, other = filled({4, 3}).res.array.array;
  cudaChannelFormatDesc format;
  SHOW(cudaGetChannelDesc(&format, array)), SHOW(format.x + 100 * format.y + 1000 * format.f);
  float host[16] = {-1, -2, -3, -4, -5, -6, -7, -8, -9}, *device = upload(counting());
  SHOW(cudaMemcpyToArray(array, 8, 0, host, 28, IN)), show_array(array);
  SHOW(cudaMemcpyFromArray(host, array, 12, 1, 12, OUT)), SHOW(host[0] * 100 + host[2]);
  SHOW(cudaMemcpy2DToArrayAsync(array, 4, 1, device + 50, 32, 8, 2, WITHIN)), show_array(array);
  SHOW(cudaMemcpy2DArrayToArray(other, 8, 0, array, 4, 1, 8, 2)), show_array(other);
  SHOW(cudaMemcpyArrayToArray(other, 4, 1, array, 0, 0, 24)), show_array(other);
  SHOW(cudaMemcpyToArray(array, 0, 0, host, 52, IN)), SHOW(cudaMemcpyToArray(array, 0, 0, host, 4, OUT));
  SHOW(cudaMemcpy2DToArray(array, 4, 0, host, 16, 16, 1, IN)), SHOW(cudaMemcpy2DToArray(array, 0, 2, host, 16, 16, 2, IN));
  SHOW(cudaMemcpy2DToArray(array, 0, 0, host, 8, 16, 2, IN)), SHOW(cudaMemcpy2DToArray(array, 0, 0, host, 16, 0, 2, IN));
  SHOW(cudaMemcpy2DToArray(array, 2, 0, host, 16, 4, 1, IN)), SHOW(cudaMemcpy2DToArray(array, 0, 0, host, 16, 6, 1, IN));
  SHOW(cudaMemcpy2DToArray(nullptr, 0, 0, host, 16, 4, 1, IN)), SHOW(cudaMemcpy2DFromArray(host, 16, array, 0, 0, 4, 1, IN));
  array = filled({4, 3}).res.array.array;
  cudaMemcpy3DParms box = {nullptr, {4, 1, 0}, {device, 32, 8, 4}, array, {2, 1, 0}, {}, {2, 2, 1}, cudaMemcpyDefault};
  SHOW(cudaMemcpy3D(&box)), show_array(array);
  cudaMemcpy3DParms back = {array, {2, 1, 0}, {}, nullptr, {4, 0, 0}, {host, 32, 8, 2}, {2, 1, 1}, OUT};
  SHOW(cudaMemcpy3D(&back)), SHOW(host[1]), SHOW(host[4]);
  SHOW((box.extent.depth = 2, cudaMemcpy3D(&box))), SHOW((box.extent = {3, 1, 1}, cudaMemcpy3D(&box)));
  SHOW((box.extent = {1, 1, 1}, box.dstPtr = box.srcPtr, cudaMemcpy3D(&box)));

  SHOW(create(linear(device + 1, 16))), SHOW(create(linear(device + 8, 16))), SHOW(create(linear(device + 128, 16)));
  SHOW(create(linear(nullptr, 16))), SHOW(create(linear(device, 0))), SHOW(create(linear(device, 8192)));
  SHOW(create(linear(device, 1ull << 33))), SHOW(create(linear(device, 16, {32, 32, 32, 0, kind})));
  SHOW(create(pitched(device, 4, 2, 16))), SHOW(create(pitched(device, 9, 2, 32))), SHOW(create(pitched(device + 8, 4, 2, 32)));
  SHOW(create(pitched(device, 0, 2, 32))), SHOW(create(pitched(device, 4, 0, 32))), SHOW(create(pitched(device, 4, 65001, 32)));
  cudaTextureObject_t texture;
  auto how = sampling();
  SHOW(cudaCreateTextureObject(&texture, &resource, nullptr, nullptr)), SHOW(cudaCreateTextureObject(&texture, nullptr, &how, nullptr));
  SHOW(cudaCreateTextureObject(&texture, &resource, &how, nullptr)), SHOW(cudaDestroyTextureObject(texture));
  SHOW(cudaDestroyTextureObject(texture));
  SHOW(create({})), SHOW(create({cudaResourceType(9)})), SHOW(create(resource, sampling(7))), SHOW(create(resource, sampling(1, 2)));
  SHOW(create(linear(device, 16, {32, 0, 0, 0, whole}), sampling(1, 1)));
  cudaSurfaceObject_t surface;
  SHOW(cudaCreateSurfaceObject(&surface, &resource)), SHOW((found = linear(device, 16), cudaCreateSurfaceObject(&surface, &found)));

  cudaDeviceProp p;
  cudaGetDeviceProperties(&p, 0);
  SHOW(p.maxTexture1D), SHOW(p.maxTexture2D[1]), SHOW(p.maxTexture2DLinear[2]), SHOW(p.maxTexture3D[2]);
  SHOW(p.maxTexture2DLayered[2]), SHOW(p.maxSurface2D[0]), SHOW(p.maxSurfaceCubemapLayered[1]), SHOW(p.surfaceAlignment);
  for (int attribute = 21, value; attribute <= 72; attribute++)
    if (attribute <= 30 || attribute == 42 || attribute == 43 || attribute >= 52 || (attribute >= 47 && attribute <= 49))
      cudaDeviceGetAttribute(&value, cudaDeviceAttr(attribute), 0), printf("attribute %d = %d\n", attribute, value);
}

void driver() {
  CUarray array, other;
  CUDA_ARRAY_DESCRIPTOR flat = {4, 3, CU_AD_FORMAT_UNSIGNED_INT8, 3};
  SHOW(cuArrayCreate(&array, &flat));
  SHOW((flat = {0, 3, CU_AD_FORMAT_UNSIGNED_INT8, 2}, cuArrayCreate(&array, &flat)));
  SHOW((flat.Width = 4, cuArrayCreate(&array, &flat)));
  CUDA_ARRAY3D_DESCRIPTOR deep;
  SHOW(cuArray3DGetDescriptor(&deep, array)), SHOW(deep.Width + 10 * deep.Height + 100 * deep.Depth + 1000 * deep.NumChannels);
  auto data = bytes();
  CUDA_MEMCPY2D rows = {};
  rows.srcMemoryType = CU_MEMORYTYPE_HOST, rows.srcHost = data.data(), rows.srcPitch = 16;
  rows.dstMemoryType = CU_MEMORYTYPE_ARRAY, rows.dstArray = array, rows.WidthInBytes = 8, rows.Height = 3;
  SHOW(cuMemcpy2D(&rows)), SHOW((rows.dstY = 1, cuMemcpy2D(&rows)));
  CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY, {array}};
  CUtexObject texture;
  auto show_with = [&](unsigned flags, int filter, Shape shape) {
    CUDA_TEXTURE_DESC how = {{CU_TR_ADDRESS_MODE_BORDER, CU_TR_ADDRESS_MODE_MIRROR}, CUfilter_mode(filter), flags};
    how.borderColor[0] = 1;
    int status = cuTexObjectCreate(&texture, &resource, &how, nullptr);
    printf("flags %u filter %d: %d", flags, filter, status);
    status ? (void)puts("") : (show(texture, shape, {{.5, 1.5}, {7, 0}}, true), (void)cuTexObjectDestroy(texture));
  };
  show_with(0, 0, D2), show_with(1, 0, D2), show_with(3, 0, D2);
  resource = {CU_RESOURCE_TYPE_LINEAR};
  resource.res.linear = {(CUdeviceptr)upload(data), CU_AD_FORMAT_SIGNED_INT32, 2, 64};
  show_with(0, 0, FETCH);
  deep = {8, 0, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_SURFACE_LDST};
  SHOW(cuArray3DCreate(&array, &deep)), SHOW(cuArray3DCreate(&other, &deep));
  SHOW(cuMemcpyHtoA(array, 0, data.data(), 8)), SHOW(cuMemcpyHtoA(array, 4, data.data(), 8));
  SHOW(cuMemcpyAtoA(other, 2, array, 1, 4)), SHOW(cuMemcpyAtoH(data.data(), other, 3, 2)), SHOW(data[0]);
  CUsurfObject surface;
  resource = {CU_RESOURCE_TYPE_ARRAY, {array}};
  SHOW(cuSurfObjectCreate(&surface, &resource)), SHOW(cuSurfObjectDestroy(surface));
  SHOW(cuArrayGetDescriptor(&flat, array)), SHOW(flat.Width + 10 * flat.Height + 100 * flat.Format);
  SHOW(cuArrayGetDescriptor(&flat, (CUarray)filled({2, 2, 2}).res.array.array));
  SHOW(cuArrayDestroy(array)), SHOW(cuArrayDestroy(nullptr));
}

int main(int count, char **argv) {
  setlinebuf(stdout);
  std::string fault = count > 1 ? argv[1] : "";
  if (fault == "") coordinates(), shapes(), formats(), surfaces(), calls(), driver();
  if (fault == "outside") show_surface<int, cudaBoundaryModeTrap>(D2, {6, 3}, 0, {{24, 0}});
  if (fault == "misaligned") show_surface<int, cudaBoundaryModeZero>(D2, {6, 3}, 0, {{2, 0}});
  if (fault == "clamped") show_surface<int, cudaBoundaryModeClamp>(D2, {6, 3}, 0, {{2, 0}});
}
