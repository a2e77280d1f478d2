// Streams, events and host functions.
#include "channel.h"

extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
  return FORWARD(stream, flags, priority);
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}
cudaError_t cudaStreamCreate(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return FORWARD(stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return FORWARD(stream); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { return FORWARD(stream); }
cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) { return FORWARD(stream, flags); }
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) { return FORWARD(stream, priority); }
cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id) { return FORWARD(stream, id); }
cudaError_t cudaStreamGetDevice(cudaStream_t stream, int *device) { return FORWARD(stream, device); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) { return FORWARD(stream, event); }
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status) {
  return FORWARD(stream, status);
}
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) { return FORWARD(least, greatest); }

// All earlier work has run by now, so a host function's turn has come.
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
  if (!function) return call("invalidValue", {});
  cudaError_t status = cudaStreamSynchronize(stream);
  if (status == cudaSuccess) function(data);
  return status;
}
cudaError_t cudaLaunchHostFunc_v2(cudaStream_t stream, cudaHostFn_t function, void *data, unsigned) {
  return cudaLaunchHostFunc(stream, function, data);
}
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned) {
  if (!callback) return call("invalidValue", {});
  cudaError_t status = cudaStreamSynchronize(stream);
  if (status == cudaErrorInvalidResourceHandle) return status;
  callback(stream, status, data);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) { return FORWARD(event, flags); }
cudaError_t cudaEventCreate(cudaEvent_t *event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return FORWARD(event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return FORWARD(event, stream); }
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
  return cudaEventRecord(event, stream);
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return FORWARD(event); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return FORWARD(event); }
cudaError_t cudaEventElapsedTime(float *time, cudaEvent_t start, cudaEvent_t end) { return FORWARD(time, start, end); }
}

ALSO_PER_THREAD(cudaStreamSynchronize);
ALSO_PER_THREAD(cudaStreamQuery);
ALSO_PER_THREAD(cudaStreamGetFlags);
ALSO_PER_THREAD(cudaStreamGetPriority);
ALSO_PER_THREAD(cudaStreamGetId);
ALSO_PER_THREAD(cudaStreamGetDevice);
ALSO_PER_THREAD(cudaStreamWaitEvent);
ALSO_PER_THREAD(cudaStreamIsCapturing);
ALSO_PER_THREAD(cudaLaunchHostFunc);
ALSO_PER_THREAD(cudaLaunchHostFunc_v2);
ALSO_PER_THREAD(cudaStreamAddCallback);
ALSO_PER_THREAD(cudaEventRecord);
ALSO_PER_THREAD(cudaEventRecordWithFlags);
ALSO_NAMED(cudaEventElapsedTime, _v2);
