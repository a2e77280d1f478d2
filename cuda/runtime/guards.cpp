// Tell fragprobe when host code touches a page that unfinished work uses. See runtime/order/guards.py.
#include "guards.h"

#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "channel.h"
#include "process.h"
#include "signals.h"

namespace fragprobe {

static uintptr_t lowest_guarded = UINTPTR_MAX, highest_guarded;

bool may_be_guarded(const void *start, size_t size) {
  uintptr_t first = (uintptr_t)start;
  return first < __atomic_load_n(&highest_guarded, __ATOMIC_RELAXED) &&
         first + size > __atomic_load_n(&lowest_guarded, __ATOMIC_RELAXED);
}

#ifdef __x86_64__

enum Verdict : int { CRASH, REPEAT, STEP };  // as in runtime/order/checker.py
constexpr greg_t TRAP_FLAG = 0x100, FAULT_IS_WRITE = 2;
constexpr uintptr_t PAGE = 4096;

constexpr unsigned char LOCK_PREFIX = 0xF0;

static thread_local bool is_stepping;
static unsigned long protection_count;

static Verdict judge(char *address, const greg_t *registers) {
  if (has_forked()) {
    return mprotect((void *)((uintptr_t)address & -PAGE), PAGE, PROT_READ | PROT_WRITE) ? CRASH : REPEAT;
  }
  Verdict verdict = CRASH;
  const unsigned char *instruction = (const unsigned char *)registers[REG_RIP];
  int is_write = registers[REG_ERR] & FAULT_IS_WRITE;
  call("hostTouched", {&verdict, address, is_write, is_write && *instruction == LOCK_PREFIX, instruction});
  // Another thread may have had the guard lifted since the fault.
  static thread_local unsigned long seen;
  unsigned long before = seen;
  seen = __atomic_load_n(&protection_count, __ATOMIC_RELAXED);
  return verdict == CRASH && seen != before ? REPEAT : verdict;
}

static void on_fault(int number, siginfo_t *info, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  bool may_be_ours = info->si_code == SEGV_ACCERR && may_be_guarded(info->si_addr, 1) && !is_calling();
  Verdict verdict = may_be_ours ? judge((char *)info->si_addr, registers) : CRASH;
  if (verdict == CRASH) pass_on(number, info, context);
  if (verdict == STEP) {
    is_stepping = true;
    registers[REG_EFL] |= TRAP_FLAG;
  }
}

static void on_trap(int number, siginfo_t *info, void *context) {
  if (!is_stepping) return pass_on(number, info, context);
  is_stepping = false;
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
  call("hostStepped", {});
}

bool protect(char *start, size_t size, int protection) {
  if (!(protection & PROT_WRITE)) {
    come_first(SIGSEGV, on_fault);
    come_first(SIGTRAP, on_trap);
    uintptr_t first = (uintptr_t)start;
    if (first < lowest_guarded) __atomic_store_n(&lowest_guarded, first, __ATOMIC_RELAXED);
    if (first + size > highest_guarded) __atomic_store_n(&highest_guarded, first + size, __ATOMIC_RELAXED);
  }
  __atomic_fetch_add(&protection_count, 1, __ATOMIC_RELAXED);
  return mprotect(start, size, protection) == 0;
}

#else

// Only x86-64 lets a program step over one instruction of its own.
bool protect(char *, size_t, int) { return true; }

#endif

}  // namespace fragprobe
