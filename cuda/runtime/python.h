// What the stand-in does in a process that is Python. The other ends are fragprobe/hooks and runtime/python.py.
#pragma once

namespace fragprobe {

constexpr int MAX_PYTHON_LINES = 8;

// While it lives, a stack of this thread ends with the lines of the user's Python. It takes Python's lock for a moment, so it
// must be made before the channel's lock is taken.
struct PythonLines {
  void *words[MAX_PYTHON_LINES];
  int count = 0;
  PythonLines *outer;

  PythonLines();
  ~PythonLines();
};

// Null unless this thread is in a call.
const PythonLines *python_lines();

// Whether a test runner has asked that an error end only the present test.
bool runs_tests();

void flush_python_output();

}  // namespace fragprobe
