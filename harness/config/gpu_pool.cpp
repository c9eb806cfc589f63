#include "harness/config/gpu_pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "harness/config/section.hpp"
#include "harness/model/machine.hpp"
#include "harness/util/suggestion.hpp"

namespace perfcheck {
namespace {

constexpr auto gpu_keys = std::to_array<std::string_view>(
    {"name", "setup", "partition", "constraint", "account", "time", "gres", "options"});
constexpr auto slurm_keys = std::to_array<std::string_view>(
    {"setup", "partition", "constraint", "account", "time", "gres", "options", "wait"});

bool contains_tokens(std::string_view key, std::string_view tokens) {
  return fmt::format("-{}-", key).contains(fmt::format("-{}-", tokens));
}

void require_gpu_name(const Section& section, std::string_view key, const std::string& name) {
  if (is_safe_file_name(name) && make_gpu_key(name) == name && !contains_tokens(name, "cpu"))
    return;
  throw section.make_error_at(key, {"config.invalid_gpu_name", {{"name", name}}});
}

/// Appends the Slurm and setup keys of `section` to `model`. sbatch uses the last value of a
/// repeated option, so [slurm] must be applied before [[gpu]].
void apply_slurm_settings(const Section& section, GpuModel& model) {
  if (const auto time = section.get_string("time")) {  // A duration ("90m") or Slurm's "1:30:00".
    const std::optional<double> duration_ns = parse_quantity(*time, Unit::nanoseconds);
    model.sbatch_options.push_back(
        "--time=" + (duration_ns ? fmt::format("{:.0f}", std::ceil(*duration_ns / 60e9)) : *time));
  }
  for (const std::string_view key : {"partition", "constraint", "account"}) {
    if (const auto value = section.get_string(key))
      model.sbatch_options.push_back(fmt::format("--{}={}", key, *value));
  }
  for (std::string& option : section.get_strings("options")) {
    if (!option.starts_with("--")) {
      throw section.make_error_at("options",
                                  {"config.invalid_sbatch_option", {{"option", option}}});
    }
    model.sbatch_options.push_back(std::move(option));
  }
  model.gres = section.get_string("gres").value_or(model.gres);
  if (const auto setup = section.get_string("setup"))
    model.setup += (model.setup.empty() ? "" : "\n") + *setup;
}

GpuModel read_gpu_model(const Section& section, GpuModel model, const GpuPool& pool) {
  section.reject_unknown_keys(gpu_keys);
  section.require_key("name");
  model.name = section.get_string("name").value_or("");
  require_gpu_name(section, "name", model.name);
  for (const GpuModel& other : pool.models) {
    if (matches_gpu_key(other.name, model.name) || matches_gpu_key(model.name, other.name)) {
      throw section.make_error_at(
          "name", {"config.ambiguous_gpu_names", {{"first", other.name}, {"second", model.name}}});
    }
  }
  apply_slurm_settings(section, model);
  // If a partition or constraint selects the model, Slurm may define no GRES type for it.
  const bool has_node_selector =
      section.find_node("partition") != nullptr || section.find_node("constraint") != nullptr;
  if (model.gres.empty()) model.gres = has_node_selector ? "gpu" : "gpu:" + model.name;
  return model;
}

}  // namespace

bool matches_gpu_key(std::string_view name, std::string_view key) {
  return contains_tokens(key, name) && contains_tokens(key, "mig") == contains_tokens(name, "mig");
}

std::string get_gpu_model_name(const GpuPool& pool, const std::string& key) {
  for (const GpuModel& model : pool.models) {
    if (matches_gpu_key(model.name, key)) return model.name;
  }
  return key;
}

bool can_run_on_gpu(const Workload& workload, std::string_view gpu) {
  return workload.gpu_models.empty() ||
         std::ranges::any_of(workload.gpu_models,
                             [&](const auto& name) { return matches_gpu_key(name, gpu); });
}

GpuPool read_gpu_pool(const Section& top_level) {
  GpuPool pool;
  GpuModel defaults;
  if (const toml::node* node = top_level.find_node("slurm")) {
    const Section section(*node, "[slurm]");
    section.reject_unknown_keys(slurm_keys);
    apply_slurm_settings(section, defaults);
    pool.uses_slurm = true;
    pool.queue_timeout = section.get_duration("wait").value_or(pool.queue_timeout);
  }
  for (const Section& section : top_level.get_sections("gpu", "[[gpu]]")) {
    pool.models.push_back(read_gpu_model(section, defaults, pool));
    pool.uses_slurm = pool.uses_slurm || section.find_node("gres") != nullptr ||
                      !pool.models.back().sbatch_options.empty();
  }
  if (pool.uses_slurm && pool.models.empty()) {
    throw top_level.make_error_at("slurm", {"config.slurm_without_gpus"});
  }
  return pool;
}

void validate_workload_models(const Section& section, const Workload& workload,
                              const GpuPool& pool) {
  for (const std::string_view key : {"models", "gpus"}) {
    if (!workload.uses_gpu && section.find_node(key) != nullptr)
      throw section.make_error_at(key, {"config.key_requires_gpu", {{"key", key}}});
  }
  if (workload.gpu_models.empty() && section.find_node("models") != nullptr)
    throw section.make_error_at("models", {"config.empty_models"});
  std::vector<std::string_view> names(pool.models.size());
  std::ranges::transform(pool.models, names.begin(), &GpuModel::name);
  // A misspelled name would otherwise skip the workload on every GPU.
  for (const std::string& name : workload.gpu_models) {
    if (std::ranges::contains(names, name)) continue;
    throw section.make_error_at("models", {"config.unknown_gpu_model",
                                           {{"name", name},
                                            {"has_models", !names.empty()},
                                            {"suggestion", suggest_choice(name, names)}}});
  }
}

}  // namespace perfcheck
