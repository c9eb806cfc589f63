#pragma once

#include <functional>
#include <stdexcept>

#include "harness/measurement/workload_runner.hpp"

namespace perfcheck::test {

/// A `WorkloadRunner` whose runs and references come from functions. It reads no counters.
class ScriptedRunner : public WorkloadRunner {
 public:
  std::function<Run(Side side, const Workload& workload, int run_number)> make_run;
  std::function<Reference(const Workload& workload)> make_reference;
  bool is_budget_exhausted = false;

  Run run(Side side, const Workload& workload, int run_number) override {
    return make_run(side, workload, run_number);
  }
  CounterResult read_counters(Side /*side*/, const Workload& /*workload*/,
                              std::span<const CounterRequest> /*requests*/) override {
    throw std::logic_error("a ScriptedRunner needs Coverage::none");
  }
  Reference find_reference(const Workload& workload, const Machine& /*machine*/) override {
    return make_reference(workload);
  }
  [[nodiscard]] bool is_time_budget_exhausted() const override { return is_budget_exhausted; }
};

}  // namespace perfcheck::test
