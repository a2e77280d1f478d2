// Share SIGSEGV and SIGTRAP, which guards.cpp needs, with the program. It can neither block them nor take them over.
#include "signals.h"

#include "replacing.h"

using Disposition = struct sigaction;

namespace fragprobe {

struct Handlers {
  void (*ours)(int, siginfo_t *, void *);
  Disposition programs;
};
static Handlers handlers_of_faults, handlers_of_traps;

static Handlers &handlers_of(int number) { return number == SIGSEGV ? handlers_of_faults : handlers_of_traps; }

static int set_disposition(int number, const Disposition *wanted, Disposition *old) {
  static const auto next = (decltype(&set_disposition))dlsym(RTLD_NEXT, "sigaction");
  return next(number, wanted, old);
}

static bool is_ours(int number) {
  if ((number != SIGSEGV && number != SIGTRAP) || !handlers_of(number).ours) return false;
  Disposition present;
  set_disposition(number, nullptr, &present);
  return present.sa_sigaction == handlers_of(number).ours;
}

void come_first(int number, void (*handler)(int, siginfo_t *, void *)) {
  if (is_ours(number)) return;
  Disposition ours = {};
  ours.sa_sigaction = handlers_of(number).ours = handler;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  set_disposition(number, &ours, &handlers_of(number).programs);
}

void pass_on(int number, siginfo_t *info, void *context) {
  const Disposition other = handlers_of(number).programs;
  bool is_function = other.sa_handler != SIG_DFL && other.sa_handler != SIG_IGN;
  if (is_function && !(other.sa_flags & SA_RESETHAND))
    return other.sa_flags & SA_SIGINFO ? other.sa_sigaction(number, info, context) : other.sa_handler(number);
  set_disposition(number, &other, nullptr);
  if (number == SIGTRAP || info->si_code <= 0) raise(number);  // a real fault comes again by itself
}

static sigset_t without_ours(sigset_t signals) {
  sigdelset(&signals, SIGSEGV);
  sigdelset(&signals, SIGTRAP);
  return signals;
}

}  // namespace fragprobe

REPLACE(int, sigaction, (int number, const Disposition *wanted, Disposition *old)) {
  Disposition own = wanted ? *wanted : Disposition{};
  own.sa_mask = fragprobe::without_ours(own.sa_mask);
  if (!fragprobe::is_ours(number)) return fragprobe::set_disposition(number, wanted ? &own : nullptr, old);
  if (old) *old = fragprobe::handlers_of(number).programs;
  if (wanted) fragprobe::handlers_of(number).programs = own;
  return 0;
}

REPLACE(sighandler_t, signal, (int number, sighandler_t handler)) {
  NEXT(signal);
  if (!fragprobe::is_ours(number)) return next(number, handler);
  Disposition &programs = fragprobe::handlers_of(number).programs;
  sighandler_t old = programs.sa_handler;
  programs = {};
  programs.sa_handler = handler;
  return old;
}

#define LEAVE_UNBLOCKED(name)                                                 \
  REPLACE(int, name, (int how, const sigset_t *signals, sigset_t *old)) {     \
    NEXT(name);                                                               \
    if (!signals || how == SIG_UNBLOCK) return next(how, signals, old);       \
    sigset_t own = fragprobe::without_ours(*signals);                         \
    return next(how, &own, old);                                              \
  }

LEAVE_UNBLOCKED(sigprocmask)
LEAVE_UNBLOCKED(pthread_sigmask)
