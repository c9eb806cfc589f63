#include "harness/git/revision.hpp"

#include <fmt/format.h>

#include <utility>

#include "harness/git/git_program.hpp"
#include "harness/git/libgit.hpp"
#include "harness/util/error.hpp"
#include "harness/util/text.hpp"

namespace perfcheck {
namespace fs = std::filesystem;

struct Revision::State {
  std::string name;
  fs::path repository_root;
  git::Repository repository;
  git_oid commit{};

  /// Loads the object at `file` into `object`, which stays null unless the commit has an entry of
  /// type `kind` there.
  void load_object(const fs::path& file, git::Object& object, git_object_t kind) const {
    const std::string path = git::to_repository_path(repository_root, file);
    const auto try_load = [&] {
      git_oid id{};
      git_object_t actual_kind = GIT_OBJECT_INVALID;
      return git::find_entry(repository, commit, path, id, &actual_kind) &&
             (actual_kind != kind ||
              git_object_lookup(object.get_out_pointer(), repository.get(), &id, kind) == 0);
    };
    if (try_load()) return;
    const std::string reason = git::get_last_error();
    const std::string id = git_oid_tostr_s(&commit);
    // Sibling files with the same extension are likely to be read next.
    const fs::path siblings = fs::path(path).replace_filename("*") += file.extension();
    if (fetch_files(repository_root, id,
                    kind == GIT_OBJECT_BLOB ? ":(glob)" + siblings.native() : path + "/*.toml") &&
        try_load()) {
      return;
    }
    throw make_measurement_error("git.file_unreadable",
                                 {{"revision", name},
                                  {"path", path},
                                  {"reason", reason},
                                  {"object", quote_for_shell(id + ":" + path)}});
  }
};

Revision::Revision(const fs::path& directory, std::string name, const std::string& commit)
    : state_(std::make_unique<State>()) {
  state_->name = std::move(name);
  state_->repository_root = git::open_repository(state_->repository, directory);
  state_->commit = git::resolve_commit(state_->repository, commit.empty() ? state_->name : commit);
}

Revision::~Revision() = default;

std::string Revision::get_commit_id() const { return git_oid_tostr_s(&state_->commit); }

std::string Revision::format_location(const fs::path& file) const {
  return fmt::format("{}:{}", state_->name, git::to_repository_path(state_->repository_root, file));
}

std::optional<std::string> Revision::read_file(const fs::path& file) const {
  git::Object object;
  state_->load_object(file, object, GIT_OBJECT_BLOB);
  const auto* blob = reinterpret_cast<const git_blob*>(object.get());
  if (blob == nullptr) return std::nullopt;
  return std::string(static_cast<const char*>(git_blob_rawcontent(blob)), git_blob_rawsize(blob));
}

std::vector<std::string> Revision::list_directory(const fs::path& directory) const {
  git::Object object;
  state_->load_object(directory, object, GIT_OBJECT_TREE);
  const auto* tree = reinterpret_cast<const git_tree*>(object.get());
  std::vector<std::string> names(tree != nullptr ? git_tree_entrycount(tree) : 0);
  for (std::size_t i = 0; i < names.size(); ++i)
    names[i] = git_tree_entry_name(git_tree_entry_byindex(tree, i));
  return names;
}

bool has_commit(const fs::path& directory, const std::string& name) {
  git::Repository repository;
  git::Object object;
  return !name.empty() && git::try_open_repository(repository, directory) == 0 &&
         git_revparse_single(object.get_out_pointer(), repository.get(),
                             (name + "^{commit}").c_str()) == 0;
}

std::string get_head_commit(const fs::path& directory) {
  git::Repository repository;
  git_oid id{};
  const bool is_found = git::try_open_repository(repository, directory) == 0 &&
                        git_reference_name_to_id(&id, repository.get(), "HEAD") == 0;
  return is_found ? git_oid_tostr_s(&id) : "";
}

}  // namespace perfcheck
