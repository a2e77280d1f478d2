#include "python.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "channel.h"
#include "process.h"

// Of Python's stable interface, or as old. They are null in any other program.
#define OF_PYTHON extern "C" __attribute__((weak))
OF_PYTHON int PySys_AddAuditHook(int (*)(const char *, void *, void *), void *), PyRun_SimpleString(const char *);
OF_PYTHON int Py_IsInitialized(), PyGILState_Ensure(), PyFrame_GetLineNumber(void *), PyDict_SetItem(void *, void *, void *);
OF_PYTHON void PyGILState_Release(int), Py_IncRef(void *), Py_DecRef(void *);
OF_PYTHON void PyErr_Fetch(void **, void **, void **), PyErr_Restore(void *, void *, void *);
OF_PYTHON void *PyGILState_GetThisThreadState(), *PyEval_GetFrame(), *PyFrame_GetBack(void *), *PyFrame_GetCode(void *);
OF_PYTHON void *PyObject_GetAttrString(void *, const char *), *PyDict_New(), *PyDict_GetItem(void *, void *);
OF_PYTHON void *PyLong_FromLong(long), *PyUnicode_EncodeFSDefault(void *);
OF_PYTHON long PyLong_AsLong(void *);
OF_PYTHON char *PyBytes_AsString(void *);

namespace fragprobe {

constexpr char HOOKS[] = "FRAGPROBE_HOOKS";  // see command/environment.py
constexpr uint64_t IS_PYTHON = 1ull << 63;   // see runtime/host_code.py
constexpr int DEEPEST_FRAME = 100;

static bool has_hooks, has_test_runner;
static thread_local PythonLines *present_lines;

// fragprobe cannot be imported there, or is another version, so its hooks get a name of their own.
constexpr char START[] = R"(exec("""
import os, sys
from _frozen_importlib import module_from_spec
from _frozen_importlib_external import spec_from_file_location
spec = spec_from_file_location('fragprobe_hooks', os.path.join(os.environ['FRAGPROBE_HOOKS'], '__init__.py'))
sys.modules[spec.name] = hooks = module_from_spec(spec)
spec.loader.exec_module(hooks)
hooks.start()
""", {}))";

// Python says when it is about to run its script, module or command. Unlike PYTHONPATH, no option or Makefile turns that off.
static int start_hooks(const char *event, void *, void *) {
  if (!has_hooks && strncmp(event, "cpython.run_", 12) == 0) has_hooks = true, PyRun_SimpleString(START);
  return 0;
}

__attribute__((constructor)) static void watch_python(int count, char **arguments) {
  bool is_script_of_ours = count > 2 && strcmp(arguments[1], "-I") == 0 && strcmp(arguments[2], "-S") == 0;
  if (PySys_AddAuditHook && getenv(HOOKS) && !is_script_of_ours) PySys_AddAuditHook(start_hooks, nullptr);
}

// Python's lock is not safe to take in another thread, since its holder may be waiting for that thread to end.
static bool is_in_thread_of_python() { return has_hooks && Py_IsInitialized() && PyGILState_GetThisThreadState(); }

// 0 for a file that is not the user's.
static long file_number(void *frame) {
  static void *numbers = PyDict_New();
  void *code = PyFrame_GetCode(frame), *name = PyObject_GetAttrString(code, "co_filename");
  if (!PyDict_GetItem(numbers, name)) {
    void *path = PyUnicode_EncodeFSDefault(name);
    void *number = PyLong_FromLong(path ? call_for_word("numberPythonFile", {PyBytes_AsString(path)}, {}) : 0);
    PyDict_SetItem(numbers, name, number);
    Py_DecRef(number), Py_DecRef(path);
  }
  long number = PyLong_AsLong(PyDict_GetItem(numbers, name));
  Py_DecRef(name), Py_DecRef(code);
  return number;
}

PythonLines::PythonLines() : outer(present_lines) {
  present_lines = this;
  if (outer || has_forked() || !is_in_thread_of_python() || !PyFrame_GetCode) return;  // which Python 3.8 lacks
  int state = PyGILState_Ensure();
  void *error[3], *frame = PyEval_GetFrame();
  PyErr_Fetch(error, error + 1, error + 2);  // a tensor may be freed while an exception is on its way
  Py_IncRef(frame);
  for (int depth = 0; frame && depth < DEEPEST_FRAME && count < MAX_PYTHON_LINES; ++depth) {
    if (uint64_t file = file_number(frame))
      words[count++] = (void *)(IS_PYTHON | file << 32 | (uint32_t)PyFrame_GetLineNumber(frame));
    void *caller = PyFrame_GetBack(frame);
    Py_DecRef(frame);
    frame = caller;
  }
  Py_DecRef(frame);
  PyErr_Restore(error[0], error[1], error[2]);
  PyGILState_Release(state);
}

PythonLines::~PythonLines() { present_lines = outer; }

const PythonLines *python_lines() { return present_lines; }

bool runs_tests() { return has_test_runner; }

void flush_python_output() {
  if (!is_in_thread_of_python()) return;
  int state = PyGILState_Ensure();
  PyRun_SimpleString("__import__('fragprobe_hooks').flush_output()");
  PyGILState_Release(state);
}

}  // namespace fragprobe

// For hooks/runtime.py.
extern "C" {

uint64_t fragprobe_call(const char *name, const uint64_t *words) {
  return fragprobe::call_for_word(name, {}, {(const unsigned char *)words, 24 * sizeof *words});
}

void fragprobe_run_tests() { fragprobe::has_test_runner = true; }

int fragprobe_is_attached() { return fragprobe::has_device(); }

int fragprobe_has_forked() { return fragprobe::has_forked(); }
}
