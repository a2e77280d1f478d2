// For a program that opens a library of NVIDIA's and looks its functions up, which passes by what is preloaded.
#pragma once

namespace fragprobe {

// As `dlsym` would without us.
void *real_symbol(void *library, const char *name);

// The handle of the file that defines the function, which `library` is or needs. It stays loaded.
void *library_with(void *library, const char *name);

// What takes the place of a function that is looked up in `library`. Null if nothing does.
void *nvrtc_replacement(void *library, const char *name);
void *jit_link_replacement(void *library, const char *name);

}  // namespace fragprobe
