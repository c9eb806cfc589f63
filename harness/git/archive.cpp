#include "harness/git/archive.hpp"

#include <boost/scope/defer.hpp>
#include <fmt/format.h>

#include <chrono>
#include <random>
#include <thread>
#include <vector>

#include "harness/git/git_program.hpp"
#include "harness/git/libgit.hpp"
#include "harness/process/file_lock.hpp"
#include "harness/process/interrupt.hpp"
#include "harness/process/tokens.hpp"
#include "harness/util/error.hpp"
#include "harness/util/text.hpp"

namespace perfcheck {
namespace fs = std::filesystem;
namespace {

using Blobs = std::map<std::string, git_oid>;
using Clock = std::chrono::steady_clock;

constexpr int max_conflict_retries = 200;
constexpr int max_failed_transfers = 4;  // Consecutive, with the remote's tip unchanged.
constexpr std::chrono::seconds ref_lock_timeout{2};  // git itself waits 100 ms for a ref lock.

void require_archive_success(int code) {
  if (code == 0) return;
  throw make_measurement_error("git.archive_unusable", {{"reason", git::get_last_error()}});
}

/// Sleeps for a random time that grows with `attempt`, so that competing processes diverge.
void sleep_before_retry(int attempt) {
  throw_if_interrupted();
  std::random_device random_source;
  std::uniform_int_distribution milliseconds(10, 50 << std::min(attempt, 5));
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds(random_source)));
}

/// Returns `remote` shell-quoted and without credentials, which a URL can contain.
std::string format_remote(const std::string& remote) {
  return remote.contains('@') ? "REMOTE" : quote_for_shell(redact_tokens(remote));
}

}  // namespace

struct Archive::State {
  git::Repository repository;
  fs::path repository_root;
  std::string ref;

  /// Returns the target of the ref `name`, or the zero id if it does not exist.
  [[nodiscard]] git_oid resolve_ref(const std::string& name) const {
    git_oid id{};
    const int code = git_reference_name_to_id(&id, repository.get(), name.c_str());
    if (code != GIT_ENOTFOUND) require_archive_success(code);
    return id;
  }

  void load_tree(git::Tree& tree, const git_oid& commit) const {
    git::Commit found;
    require_archive_success(git_commit_lookup(found.get_out_pointer(), repository.get(), &commit));
    require_archive_success(git_commit_tree(tree.get_out_pointer(), found.get()));
  }

  [[nodiscard]] Blobs list_blobs(const git_oid& commit) const {
    Blobs blobs;
    if (git::is_zero_id(commit)) return blobs;
    git::Tree tree;
    load_tree(tree, commit);
    const auto collect_blob = [](const char* directory, const git_tree_entry* entry, void* found) {
      if (git_tree_entry_type(entry) == GIT_OBJECT_BLOB) {
        static_cast<Blobs*>(found)->emplace(std::string(directory) + git_tree_entry_name(entry),
                                            *git_tree_entry_id(entry));
      }
      return 0;
    };
    require_archive_success(git_tree_walk(tree.get(), GIT_TREEWALK_PRE, collect_blob, &blobs));
    return blobs;
  }

  /// Creates a commit that adds `additions` to the tree of `ours`. Its parents are those of `ours`
  /// and `theirs` that are not the zero id.
  [[nodiscard]] git_oid create_commit(const git_oid& ours, const git_oid& theirs,
                                      const Blobs& additions) const {
    git::Tree tree;
    if (!git::is_zero_id(ours)) load_tree(tree, ours);
    std::vector<git_tree_update> updates;
    for (const auto& [path, id] : additions)
      updates.push_back({GIT_TREE_UPDATE_UPSERT, id, GIT_FILEMODE_BLOB, path.c_str()});
    git_oid id{};
    require_archive_success(
        git_tree_create_updated(&id, repository.get(), tree.get(), updates.size(), updates.data()));
    require_archive_success(git_tree_lookup(tree.get_out_pointer(), repository.get(), &id));

    std::array<git::Commit, 2> found;
    std::vector<const git_commit*> parents;
    for (const git_oid& parent : {ours, theirs}) {
      if (git::is_zero_id(parent)) continue;
      git::Commit& slot = found.at(parents.size());
      require_archive_success(git_commit_lookup(slot.get_out_pointer(), repository.get(), &parent));
      parents.push_back(slot.get());
    }
    git::Handle<git_signature, git_signature_free> author;
    require_archive_success(
        git_signature_now(author.get_out_pointer(), "perfcheck", "perfcheck@invalid"));
    // In two steps, because `git_commit_create` reports success when it could not write.
    git_buf text{};
    const boost::scope::defer_guard buffer_cleanup([&] { git_buf_dispose(&text); });
    require_archive_success(git_commit_create_buffer(&text, repository.get(), author.get(),
                                                     author.get(), nullptr, "Add results\n",
                                                     tree.get(), parents.size(), parents.data()));
    require_archive_success(
        git_commit_create_with_signature(&id, repository.get(), text.ptr, nullptr, nullptr));
    return id;
  }

  /// Moves the ref from `from` to `to`, and returns libgit2's error code. A process that is killed
  /// here leaves git's lock file behind, so a lock file that outlasts `ref_lock_timeout` is
  /// removed. The exclusive lock ensures that it does not belong to a running perfcheck process.
  [[nodiscard]] int move_ref(const git_oid& from, const git_oid& to) const {
    const fs::path directory = git::get_common_directory(repository);
    const FileLock update_lock =
        lock_file(directory / "perfcheck-turn", LockMode::exclusive, [] {});
    const auto try_update = [&] {
      git::Handle<git_reference, git_reference_free> updated_ref;
      return git_reference_create_matching(updated_ref.get_out_pointer(), repository.get(),
                                           ref.c_str(), &to, 1, &from, nullptr);
    };
    for (const auto deadline = Clock::now() + ref_lock_timeout; Clock::now() < deadline;
         sleep_before_retry(0)) {
      if (const int code = try_update(); code != GIT_ELOCKED) return code;
    }
    std::error_code ignored;
    fs::remove(directory / (ref + ".lock"), ignored);
    return try_update();
  }

  /// Moves the ref to `make_tip(current tip)`, and retries if another process moved it meanwhile.
  template <typename TipFactory>
  void update_ref(TipFactory make_tip) const {
    for (int attempt = 0;; sleep_before_retry(attempt++)) {
      const git_oid before = resolve_ref(ref);
      const git_oid after = make_tip(before);
      if (git::is_same_id(before, after)) return;
      const int code = move_ref(before, after);
      if (code == GIT_EMODIFIED && attempt < max_conflict_retries) continue;
      require_archive_success(code);
      return;
    }
  }

  /// Returns `blobs` without the paths that `commit` contains.
  [[nodiscard]] Blobs exclude_existing(Blobs blobs, const git_oid& commit) const {
    for (const auto& entry : list_blobs(commit)) blobs.erase(entry.first);
    return blobs;
  }

  [[nodiscard]] git_oid merge_commits(const git_oid& ours, const git_oid& theirs) const {
    const auto contains_commit = [&](const git_oid& descendant, const git_oid& ancestor) {
      return git::is_zero_id(ancestor) || git::is_same_id(descendant, ancestor) ||
             (!git::is_zero_id(descendant) &&
              git_graph_descendant_of(repository.get(), &descendant, &ancestor) == 1);
    };
    if (contains_commit(ours, theirs)) return ours;
    if (contains_commit(theirs, ours)) return theirs;
    return create_commit(ours, theirs, exclude_existing(list_blobs(theirs), ours));
  }

  /// Merges the archive of `remote` into the ref, and returns the remote's tip.
  git_oid fetch_and_merge(const std::string& remote) const {
    // The ref is unique to this process. With a glob refspec, a missing remote ref is not an error.
    const std::string temporary_ref =
        fmt::format("refs/perfcheck/fetched-{:08x}", std::random_device{}());
    const boost::scope::defer_guard ref_cleanup(
        [&] { git_reference_remove(repository.get(), temporary_ref.c_str()); });
    const std::vector<std::string> arguments{"fetch",
                                             "--no-tags",
                                             "--no-filter",
                                             "--no-recurse-submodules",
                                             "--",
                                             remote,
                                             fmt::format("+{}*:{}*", ref, temporary_ref)};
    for (int attempt = 1; !try_run_git(repository_root, arguments); sleep_before_retry(attempt++)) {
      if (attempt < max_failed_transfers) continue;
      throw make_measurement_error("git.archive_fetch_failed", {{"remote", format_remote(remote)}});
    }
    const git_oid theirs = resolve_ref(temporary_ref);
    update_ref([&](const git_oid& ours) { return merge_commits(ours, theirs); });
    return theirs;
  }
};

Archive::Archive(const fs::path& directory, const std::string& name)
    : state_(std::make_unique<State>()) {
  state_->repository_root = git::open_repository(state_->repository, directory);
  state_->ref = "refs/perfcheck/" + name;
}

Archive::~Archive() = default;

Archive::Files Archive::list_blob_ids() const {
  Files files;
  for (const auto& [path, id] : state_->list_blobs(state_->resolve_ref(state_->ref)))
    files.emplace_hint(files.end(), path, git_oid_tostr_s(&id));
  return files;
}

std::string Archive::read_blob(const std::string& blob_id) const {
  git_oid parsed{};
  git::Handle<git_blob, git_blob_free> blob;
  require_archive_success(git_oid_fromstr(&parsed, blob_id.c_str()));
  require_archive_success(
      git_blob_lookup(blob.get_out_pointer(), state_->repository.get(), &parsed));
  return {static_cast<const char*>(git_blob_rawcontent(blob.get())), git_blob_rawsize(blob.get())};
}

void Archive::add_files(const Files& files) {
  Blobs blobs;
  for (const auto& [path, content] : files) {
    require_archive_success(git_blob_create_from_buffer(&blobs[path], state_->repository.get(),
                                                        content.data(), content.size()));
  }
  state_->update_ref([&](const git_oid& tip) {
    const Blobs additions = state_->exclude_existing(blobs, tip);
    return additions.empty() ? tip : state_->create_commit(tip, {}, additions);
  });
}

void Archive::fetch_from_remote(const std::string& remote) { state_->fetch_and_merge(remote); }

void Archive::push_to_remote(const std::string& remote) {
  const std::string& ref = state_->ref;
  git_oid previous_tip{};
  for (int attempt = 0, failure_count = 0; attempt < max_conflict_retries;
       sleep_before_retry(attempt++)) {
    const git_oid theirs = state_->fetch_and_merge(remote);
    failure_count = attempt > 0 && git::is_same_id(theirs, previous_tip) ? failure_count + 1 : 0;
    previous_tip = theirs;
    if (failure_count == max_failed_transfers) break;
    if (git::is_same_id(theirs, state_->resolve_ref(ref)) ||
        try_run_git(state_->repository_root,
                    {"push", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--",
                     remote, fmt::format("{0}:{0}", ref)})) {
      return;
    }
  }
  throw make_measurement_error("git.archive_push_failed",
                               {{"remote", format_remote(remote)}, {"ref", ref}});
}

}  // namespace perfcheck
