// The calls with which nvcc's generated code announces a source file's kernels and variables. They come before
// `main`, and are only noted, so that a process which never uses CUDA needs no fragprobe and is free to fork.
#include "modules.h"

#include <pthread.h>
#include <stdlib.h>

#include "channel.h"

namespace fragprobe {

static pthread_mutex_t one_registration_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static Registration *registrations;
static size_t registration_count;

static void note(Registration registration) {
  pthread_mutex_lock(&one_registration_at_a_time);
  size_t count = registration_count++;
  if ((count & (count - 1)) == 0)
    registrations = (Registration *)realloc(registrations, (2 * count + 1) * sizeof registration);
  if (!registrations) abort();
  registrations[count] = registration;
  pthread_mutex_unlock(&one_registration_at_a_time);
}

Registration *take_registrations(size_t &count) {
  pthread_mutex_lock(&one_registration_at_a_time);
  Registration *taken = registrations;
  count = registration_count;
  registrations = nullptr, registration_count = 0;
  pthread_mutex_unlock(&one_registration_at_a_time);
  return taken;
}

}  // namespace fragprobe

using fragprobe::note;
using fragprobe::Registration;

extern "C" {

void **__cudaRegisterFatBinary(void *wrapper) {
  note({Registration::MODULE, wrapper});
  return (void **)wrapper;
}

void __cudaRegisterFatBinaryEnd(void **) {}

void __cudaUnregisterFatBinary(void **module) {
  note({Registration::END_OF_MODULE, module});
  fragprobe::forget_signatures();
}

// Before host code first touches a managed variable, whose address comes with the answer to its registration.
char __cudaInitModule(void **) { return FORWARD() == cudaSuccess; }

void __cudaRegisterFunction(void **module, const char *function, char *, const char *name, int, uint3 *, uint3 *,
                            dim3 *, dim3 *, int *) {
  note({Registration::NAME, module, function, name});
}

void __cudaRegisterVar(void **module, char *symbol, char *, const char *name, int, size_t, int, int) {
  note({Registration::NAME, module, symbol, name});
}

void __cudaRegisterManagedVar(void **module, void **pointer, char *, const char *name, int, size_t, int, int) {
  note({Registration::MANAGED_VARIABLE, module, pointer, name});
}

// A kernel's handle is the address of its host function.
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *function) {
  *kernel = (cudaKernel_t)function;
  return cudaSuccess;
}
}
