#include "harness/git/checkout.hpp"

#include <fmt/format.h>

#include "harness/git/git_program.hpp"
#include "harness/git/libgit.hpp"
#include "harness/util/error.hpp"
#include "harness/util/files.hpp"

namespace perfcheck {
namespace fs = std::filesystem;
namespace {

constexpr std::uint32_t max_lfs_pointer_bytes = 1024;

void require_checkout_success(int code, const git_oid& commit) {
  if (code == 0) return;
  const std::string id = git_oid_tostr_s(&commit);
  throw make_measurement_error("git.checkout_failed",
                               {{"commit", id},
                                {"reason", git::get_last_error()},
                                {"is_object_missing", code == GIT_ENOTFOUND}});
}

/// Initializes an empty repository in `directory` with the objects, tags and shallow boundary of
/// `source`. `commit` appears only in diagnostics.
void init_with_alternates(const git::Repository& source, const git_oid& commit,
                          const fs::path& directory) {
  git::Repository repository;
  require_checkout_success(git_repository_init(repository.get_out_pointer(), directory.c_str(), 0),
                           commit);
  write_file_atomically(git::get_common_directory(repository) / "objects/info/alternates",
                        (git::get_common_directory(source) / "objects").native() + "\n");
  if (const auto shallow_commits =
          read_file_if_present(git::get_common_directory(source) / "shallow"))
    write_file_atomically(git::get_common_directory(repository) / "shallow", *shallow_commits);

  std::string tags;
  git::Handle<git_reference_iterator, git_reference_iterator_free> tag_iterator;
  require_checkout_success(
      git_reference_iterator_glob_new(tag_iterator.get_out_pointer(), source.get(), "refs/tags/*"),
      commit);
  git::Handle<git_reference, git_reference_free> tag;
  while (git_reference_next(tag.get_out_pointer(), tag_iterator.get()) == 0) {
    if (const git_oid* id = git_reference_target(tag.get()))
      tags += fmt::format("{} {}\n", git_oid_tostr_s(id), git_reference_name(tag.get()));
  }
  write_file_atomically(git::get_common_directory(repository) / "packed-refs", tags);
}

void fetch_if_absent(const git::Repository& source, const git_oid& commit,
                     const fs::path& directory, const CommitFetcher& fetch) {
  git::Commit found;
  git::Handle<git_remote, git_remote_free> origin;
  if (git_commit_lookup(found.get_out_pointer(), source.get(), &commit) != 0 &&
      git_remote_lookup(origin.get_out_pointer(), source.get(), "origin") == 0 &&
      git_remote_url(origin.get()) != nullptr) {
    fetch(directory, git_remote_url(origin.get()), git_oid_tostr_s(&commit));
  }
}

/// Replaces `file`, if it is an LFS pointer, with its object from `store`. libgit2 runs no filters.
void resolve_lfs_pointer(const fs::path& file, const fs::path& store) {
  constexpr std::string_view label = "\noid sha256:";
  const std::string text = read_file(file);
  const std::size_t label_offset = text.find(label);
  if (!text.starts_with("version https://git-lfs") || label_offset == std::string::npos) return;
  const std::string id = text.substr(label_offset + label.size(), 64);
  if (id.size() < 64 || id.find_first_not_of("0123456789abcdef") != std::string::npos) return;
  const fs::path object = store / id.substr(0, 2) / id.substr(2, 2) / id;
  if (!fs::exists(object)) return;
  const fs::perms mode = fs::status(file).permissions();
  fs::copy_file(object, file, fs::copy_options::overwrite_existing);
  fs::permissions(file, mode);
}

/// Opens the submodule `path` into `submodule`: from the working tree of `source` or, if it has
/// since been moved or removed, from .git/modules. Returns false if neither exists.
bool open_submodule(git::Repository& submodule, const git::Repository& source,
                    const git::Repository& copy, const char* path) {
  const auto try_open = [&](const fs::path& directory) {
    return git_repository_open_ext(submodule.get_out_pointer(), directory.c_str(),
                                   GIT_REPOSITORY_OPEN_NO_SEARCH, nullptr) == 0;
  };
  const char* repository_root = git_repository_workdir(source.get());
  if (repository_root != nullptr && try_open(fs::path(repository_root) / path)) return true;
  git::Handle<git_submodule, git_submodule_free> declared;
  return git_submodule_lookup(declared.get_out_pointer(), copy.get(), path) == 0 &&
         try_open(git::get_common_directory(source) / "modules" /
                  git_submodule_name(declared.get()));
}

void copy_commit(const git::Repository& source, const git_oid& id, const fs::path& directory,
                 const CommitFetcher& fetch) {
  init_with_alternates(source, id, directory);
  fetch_if_absent(source, id, directory, fetch);
  git::Repository copy;
  git::Object commit;
  git::Handle<git_index, git_index_free> index;
  git_checkout_options options{};
  require_checkout_success(git_checkout_options_init(&options, GIT_CHECKOUT_OPTIONS_VERSION), id);
  options.checkout_strategy = GIT_CHECKOUT_FORCE;
  require_checkout_success(git_repository_open(copy.get_out_pointer(), directory.c_str()), id);
  require_checkout_success(
      git_object_lookup(commit.get_out_pointer(), copy.get(), &id, GIT_OBJECT_COMMIT), id);
  require_checkout_success(git_checkout_tree(copy.get(), commit.get(), &options), id);
  require_checkout_success(git_repository_set_head_detached(copy.get(), &id), id);
  require_checkout_success(git_repository_index(index.get_out_pointer(), copy.get()), id);

  const fs::path lfs_store = git::get_common_directory(source) / "lfs/objects";
  const bool uses_lfs = fs::exists(lfs_store);
  for (std::size_t i = 0; i < git_index_entrycount(index.get()); ++i) {
    const git_index_entry entry = *git_index_get_byindex(index.get(), i);
    if (entry.mode == GIT_FILEMODE_COMMIT) {
      git::Repository submodule;
      if (open_submodule(submodule, source, copy, entry.path))
        copy_commit(submodule, entry.id, directory / entry.path, fetch);
    } else if (uses_lfs && entry.mode != GIT_FILEMODE_LINK &&
               entry.file_size < max_lfs_pointer_bytes) {
      resolve_lfs_pointer(directory / entry.path, lfs_store);
    }
  }
}

}  // namespace

void check_out_commit(const fs::path& repository_root, const std::string& commit,
                      const fs::path& destination, const CommitFetcher& fetch) {
  git::Repository source;
  git::open_repository(source, repository_root);
  fetch_files(repository_root, commit, ".");
  copy_commit(source, git::resolve_commit(source, commit), destination, fetch);
}

void link_shared_path(const fs::path& source, const fs::path& link) {
  const fs::file_status link_status = fs::symlink_status(link);
  if (!fs::exists(link_status)) {
    fs::create_directories(link.parent_path());
    fs::create_symlink(source, link);
  } else if (fs::is_directory(link_status) && fs::is_directory(source)) {
    for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
      if (entry.path().filename() != ".git")
        link_shared_path(entry, link / entry.path().filename());
    }
  }
}

}  // namespace perfcheck
