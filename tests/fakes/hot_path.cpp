// A workload links the fake driver before the C library, so these definitions interpose libc's.

#include <pthread.h>

#include "tests/fakes/fake_driver.hpp"

namespace fake {
namespace {

// Uses static TLS, because dynamic TLS allocates on first access.
[[gnu::tls_model("initial-exec")]] thread_local bool is_in_hot_path = false;
[[gnu::tls_model("initial-exec")]] thread_local bool is_warmed_up = false;

[[maybe_unused]] void check_not_in_hot_path(const char* rule) {
  if (!is_in_hot_path) return;
  is_in_hot_path = false;
  report_violation(rule);
}

}  // namespace

// A thread's first launch may allocate the collector's thread-local storage.
HotPathGuard::HotPathGuard(bool is_active) {
  is_in_hot_path = is_active && is_warmed_up;
  is_warmed_up = is_warmed_up || is_active;
}

HotPathGuard::~HotPathGuard() { is_in_hot_path = false; }

}  // namespace fake

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
extern "C" {

void* __libc_malloc(std::size_t size);
int __pthread_mutex_lock(pthread_mutex_t* mutex);

void* malloc(std::size_t size) noexcept {
  fake::check_not_in_hot_path("a launch callback allocated memory");
  return __libc_malloc(size);
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  fake::check_not_in_hot_path("a launch callback locked a mutex");
  return __pthread_mutex_lock(mutex);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
#endif
