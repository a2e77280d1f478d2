// The options of a compiler.
#pragma once

#include <string.h>

inline bool is_among(const char *word, int count, const char *const *words) {
  for (int i = 0; i < count; ++i)
    if (strcmp(words[i], word) == 0) return true;
  return false;
}
