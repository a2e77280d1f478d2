// Only torch's CUDA build has this file, and what it defines matters only on Windows.
