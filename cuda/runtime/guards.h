#pragma once

#include <stddef.h>

namespace fragprobe {

// As mprotect, for pages that unfinished work uses. fragprobe hears of each access that this refuses.
bool protect(char *start, size_t size, int protection);

// Whether some of these bytes may be protected, now or by another thread at any moment.
bool may_be_guarded(const void *start, size_t size);

}  // namespace fragprobe
