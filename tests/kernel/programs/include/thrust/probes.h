// Stands for a library's header, which compiles much faster than Thrust's own.
inline void try_what_may_fail() { cudaSetDevice(9); }
inline void clear_the_last_error() { cudaGetLastError(); }
