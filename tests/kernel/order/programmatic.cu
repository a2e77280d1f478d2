// Programmatic dependent launch. See streams.cu for the marks.
#include "common.cuh"

enum Step { NOTHING, WAIT, TRIGGER, READ, WRITE, FIRST_WARP_WAITS, LAST_WARP_WAITS, BARRIER };

template <Step step>
__device__ void take(int *x) {
  int &own = x[blockIdx.x * blockDim.x + threadIdx.x];
  if (step == WAIT || (step == FIRST_WARP_WAITS && threadIdx.x == 0) || (step == LAST_WARP_WAITS && threadIdx.x == 63))
    cudaGridDependencySynchronize();
  if (step == TRIGGER) cudaTriggerProgrammaticLaunchCompletion();
  if (step == READ && own == 12345) __trap();
  if (step == WRITE) own = 1;
  if (step == BARRIER) __syncthreads();
}

template <Step... steps>
__global__ void kernel(int *x) { (take<steps>(x), ...); }

cudaLaunchAttribute programmatic(int is_allowed = 1) {
  cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
  attribute.val.programmaticStreamSerializationAllowed = is_allowed;
  return attribute;
}

template <Step... steps>
void launch(int *x, cudaLaunchAttribute attribute = programmatic(), cudaStream_t stream = 0) {
  cudaLaunchConfig_t config = {dim3(4), dim3(64), 0, stream, &attribute, 1};
  cudaLaunchKernelEx(&config, kernel<steps...>, x);
}

template <Step... steps>
int *after() {
  int *x = (int *)device();
  kernel<steps...><<<4, 64>>>(x);
  return x;
}

int main() {
  launch<READ>(after<WRITE>());  // race: Put cudaGridDependencySynchronize()
  launch<READ>(after<WRITE>(), programmatic(0));
  launch<READ, WAIT>(after<TRIGGER, WRITE>());  // race: may still be writing
  launch<WAIT, READ, WRITE>(after<TRIGGER, WRITE>());
  launch<READ, WAIT, WRITE>(after<TRIGGER, READ>());
  launch<WRITE, WAIT>(after<TRIGGER, READ>());  // race: may still be reading
  launch<WRITE, WAIT>(after<READ>());  // with no trigger, its blocks have all ended
  launch<FIRST_WARP_WAITS, BARRIER, READ>(after<TRIGGER, WRITE>());
  launch<LAST_WARP_WAITS, BARRIER, READ>(after<TRIGGER, WRITE>());
  launch<FIRST_WARP_WAITS, READ>(after<TRIGGER, WRITE>());  // race: reads byte 128

  int *x = after<TRIGGER, WRITE>();
  launch<WAIT, TRIGGER>(x);
  launch<READ, WAIT>(x);
  x = after<TRIGGER, WRITE>();
  launch<TRIGGER, WAIT>(x);
  launch<READ, WAIT>(x);  // race: The launch is programmatic
  x = after<TRIGGER, WRITE>();
  cudaStreamSynchronize(0);
  launch<READ>(x);
  cudaMemsetAsync(x, 0, 64);
  launch<READ>(x);

  cudaStream_t a = blocking(), b = blocking();
  cudaLaunchAttribute triggered = {cudaLaunchAttributeProgrammaticEvent};
  cudaEventCreateWithFlags(&triggered.val.programmaticEvent.event, cudaEventDisableTiming);
  launch<TRIGGER, WRITE>(x = (int *)device(), triggered, a);
  cudaStreamWaitEvent(b, triggered.val.programmaticEvent.event);
  kernel<WAIT, READ><<<4, 64, 0, b>>>(x);
  launch<TRIGGER, WRITE>(x = (int *)device(), triggered, a);
  cudaStreamWaitEvent(b, triggered.val.programmaticEvent.event);
  kernel<READ, WAIT><<<4, 64, 0, b>>>(x);  // race: The launch is programmatic

  cudaLaunchAttribute started = {cudaLaunchAttributeLaunchCompletionEvent};
  cudaEventCreateWithFlags(&started.val.launchCompletionEvent.event, cudaEventDisableTiming);
  launch<WRITE>(x = (int *)device(), started, a);
  cudaStreamWaitEvent(b, started.val.launchCompletionEvent.event);
  kernel<READ><<<4, 64, 0, b>>>(x);  // race: Nothing orders the two streams
}
