// Asking for the driver's version does not start it, so the process can still fork. Libraries ask when they are imported.
#include "channel.h"
#include "process.h"

extern "C" cudaError_t cuDriverGetVersion(int *out) {
  if (!out || fragprobe::has_device()) return FORWARD(out);
  *out = CUDART_VERSION;
  return cudaSuccess;
}
