// For a program that opens a library of NVIDIA's and looks its functions up, which passes by what is preloaded.
#pragma once

namespace fragprobe {

// As `dlsym` would without us.
void *real_symbol(void *library, const char *name);

// What takes the place of a function of the NVRTC that `library` is or needs. Null if nothing does.
void *nvrtc_replacement(void *library, const char *name);

}  // namespace fragprobe
