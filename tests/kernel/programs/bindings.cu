// A kernel beside bindings to a library that is not linked. The argument chooses what main uses of it.
#include <cstdio>
#include <string>
#include <vector>

extern "C" int c_function();
extern "C" int c_callback();
extern "C" int c_table[];
namespace library {
extern int variable;
extern thread_local int per_thread;
float *data(void *tensor);
struct Base {
  virtual ~Base();
  virtual int size();
};
struct Registrar {
  Registrar(const std::string &name, void (*binding)(void *));
  ~Registrar();
};
int add_binding(void (*binding)(void *));
}  // namespace library

__global__ void fill(float *out, float value) { *out = value; }

std::vector<float> values = {7};
int first = values.size() - 1;

void launch(float *out) { fill<<<1, 1>>>(out, values[first]); }
void binding(void *tensor) { launch(library::data(tensor)); }  // LINE function

struct Derived : library::Base {};

static library::Registrar registrar("fill", binding);  // LINE registrar
static int is_added = library::add_binding(binding);
#ifdef NEEDED
std::vector<float> later = {8};
void launch_later(float *out) { fill<<<1, 1>>>(out, later[0]); }
#endif

int main(int, char **argv) {
  std::string what = argv[1];
  printf("started\n");
  if (what == "function") binding(nullptr);
  if (what == "c_function") return c_function();  // LINE c_function
  if (what == "variable") return library::variable;  // LINE variable
  if (what == "table") return c_table[100000];  // LINE table
  if (what == "thread") return library::per_thread;
  if (what == "virtual") return ((library::Base *)new Derived)->size();  // LINE virtual
  int (*volatile callback)() = c_callback;
  if (what == "callback") return callback();
}
