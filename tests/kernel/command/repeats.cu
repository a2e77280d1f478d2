// Launches that repeat. The argument chooses what happens between them.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda/barrier>
#include <random>
#include <vector>

constexpr int COUNT = 1024, ROUNDS = 300;  // which make a launch long enough to be kept
__constant__ unsigned constant;

__host__ __device__ unsigned stir(unsigned value) {
  for (int i = 0; i < ROUNDS; ++i) value = (value ^ value >> 7) * 2654435761u + i;
  return value % 3;  // so that old contents come back
}

enum Form { ASSIGN, ADD, ATOMIC, HALF, INDIRECT, FORMS };
__global__ void step(Form form, unsigned *out, const unsigned *in, unsigned **table) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned value = stir((form == INDIRECT ? *table : in)[i] + constant);
  if (form == ADD) out[i] = (out[i] + value) % 2;
  else if (form == ATOMIC) atomicXor(out + i, value);
  else if (form != HALF || i % 2) out[i] = value;
}

void launch(Form form, unsigned *out, const unsigned *in, unsigned **table = nullptr, cudaStream_t stream = nullptr) {
  step<<<COUNT / 256, 256, 0, stream>>>(form, out, in, table);
}

unsigned *zeros(bool is_managed = false) {
  unsigned *array;
  is_managed ? cudaMallocManaged(&array, 4 * COUNT) : cudaMalloc(&array, 4 * COUNT);
  cudaMemset(array, 0, 4 * COUNT), cudaDeviceSynchronize();
  return array;
}

// Short random loops of launches and changes, beside a model on the host.
int random_loops(unsigned seed, bool has_managed) {
  std::mt19937 random(seed);
  unsigned *arrays[3] = {zeros(), zeros(), zeros(has_managed)}, **table, added = 0, chosen = 0;
  std::vector<unsigned> model[3] = {{}, {}, {}}, found(COUNT);
  for (auto &each : model) each.assign(COUNT, 0);
  cudaMalloc(&table, 8), cudaMemcpy(table, arrays, 8, cudaMemcpyHostToDevice);
  for (int loop = 0; loop < 25; ++loop) {
    unsigned plan = random(), length = 1 + random() % 4;
    for (int round = 0; round < 5; ++round) {
      std::mt19937 again(plan);
      for (unsigned place = 0; place < length; ++place) {
        unsigned action = again() % (FORMS + 5), to = again() % 3, from = (to + 1 + again() % 2) % 3, at = again() % COUNT;
        unsigned value = again() % 4 ? again() % 2 : round % 2;
        if (action < FORMS && !(action == INDIRECT && chosen == to)) {
          launch(Form(action), arrays[to], arrays[from], table);
          for (int i = 0; i < COUNT; ++i) {
            unsigned made = stir(model[action == INDIRECT ? chosen : from][i] + added), &out = model[to][i];
            out = action == ADD ? (out + made) % 2 : action == ATOMIC ? out ^ made : action != HALF || i % 2 ? made : out;
          }
        }
        if (action == FORMS) cudaMemset(arrays[to], 0, 4 * COUNT), model[to].assign(COUNT, 0);
        if (action == FORMS + 1) cudaMemcpy(arrays[to], arrays[from], 4 * COUNT, cudaMemcpyDefault), model[to] = model[from];
        if (action == FORMS + 2) cudaMemcpyToSymbol(constant, &(added = value), 4);
        if (action == FORMS + 3) cudaMemcpy(table, arrays + (chosen = (to + value) % 3), 8, cudaMemcpyHostToDevice);
        if (action == FORMS + 4 && has_managed) cudaDeviceSynchronize(), arrays[2][at] = model[2][at] = value;
        if (action == FORMS + 4 && !has_managed) cudaMemcpy(arrays[to] + at, &(model[to][at] = value), 4, cudaMemcpyDefault);
      }
      for (int array = 0; array < 3; ++array) {
        cudaMemcpy(found.data(), arrays[array], 4 * COUNT, cudaMemcpyDefault);
        if (found != model[array]) return printf("array %d differs in loop %d, round %d\n", array, loop, round), 1;
      }
    }
  }
  return 0;
}

__global__ void say() { printf("%u\n", stir(constant) * 0); }

// The barrier's wait reads a clock, to choose how long it sleeps.
__global__ void meet(unsigned *out) {
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, blockDim.x);
  __syncthreads();
  barrier.arrive_and_wait();
  out[threadIdx.x] = stir(threadIdx.x);
}

__global__ void stamp(unsigned *out) { out[threadIdx.x] = stir(threadIdx.x) + clock(); }

__global__ void branch(unsigned *out) {
  unsigned value = stir(threadIdx.x);
  if (clock64() > constant) out[threadIdx.x] = value;
}

constexpr unsigned NAP = 100000;

__global__ void nap(unsigned *out) {
  for (long long start = clock64(); clock64() - start < NAP;) continue;
  out[threadIdx.x] = stir(threadIdx.x);
}

__global__ void require_time(long long least) {
  if (clock64() < least) __trap();
}

int main(int, char **argv) {
  auto is = [&](const char *name) { return strcmp(argv[1], name) == 0; };
  if (is("device") || is("managed")) return random_loops(atoi(argv[2]), is("managed"));
  cudaStream_t streams[2];
  for (auto &each : streams) cudaStreamCreateWithFlags(&each, cudaStreamNonBlocking);
  unsigned *a = zeros(), *b = zeros(is("host"));
  for (int i = 0; i < 30; ++i) {
    cudaDeviceSynchronize();
    if (is("printing")) say<<<1, 1>>>();
    else if (is("meet")) meet<<<1, COUNT>>>(b);
    else if (is("nap")) nap<<<1, COUNT>>>(b);
    else if (is("stamp")) stamp<<<1, COUNT>>>(b);
    else if (is("branch")) branch<<<1, COUNT>>>(b);
    else launch(ASSIGN, b, a, nullptr, streams[0]);
  }
  if (is("nap")) require_time<<<1, 1>>>(30 * NAP);
  if (is("stream")) cudaMemsetAsync(a + COUNT - 1, 1, 4, streams[1]);
  if (is("host")) printf("%u\n", b[COUNT - 1]);
  return cudaDeviceSynchronize();
}
