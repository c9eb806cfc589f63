#include "harness/git/libgit.hpp"

#include <cstdlib>
#include <optional>

#include "harness/git/git_program.hpp"
#include "harness/util/error.hpp"
#include "harness/util/files.hpp"
#include "harness/util/text.hpp"

namespace perfcheck::git {
namespace fs = std::filesystem;

namespace {

bool initialize_libgit() {
  // libgit2 makes no connections here, and loading the system's certificates would take a third of
  // a pre-commit hook's time.
  constexpr const char* certificate_variable = "SSL_CERT_FILE";
  const char* current_value = std::getenv(certificate_variable);
  const std::optional<std::string> saved_value =
      current_value != nullptr ? std::optional(current_value) : std::nullopt;
  setenv(certificate_variable, "/dev/null", 1);
  const bool is_initialized = git_libgit2_init() > 0;
  saved_value ? setenv(certificate_variable, saved_value->c_str(), 1)
              : unsetenv(certificate_variable);
  // The tree object of a thousand baselines would otherwise be parsed again for each baseline.
  git_libgit2_opts(GIT_OPT_SET_CACHE_OBJECT_LIMIT, GIT_OBJECT_TREE, std::size_t{1} << 24U);
  return is_initialized;
}

}  // namespace

int try_open_repository(Repository& repository, const fs::path& directory) {
  [[maybe_unused]] static const bool is_initialized = initialize_libgit();
  git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, is_any_owner_trusted() ? 0 : 1);
  return git_repository_open_ext(repository.get_out_pointer(), directory.c_str(),
                                 GIT_REPOSITORY_OPEN_CROSS_FS, nullptr);
}

fs::path open_repository(Repository& repository, const fs::path& directory) {
  if (const int code = try_open_repository(repository, directory); code != 0) {
    const std::string reason = get_last_error();
    if (code != GIT_EOWNER)
      throw make_input_error("git.cannot_open_repository", {{"reason", reason}});
    throw make_input_error(
        "git.untrusted_owner",
        {{"reason", reason},
         {"directory", quote_for_shell(find_repository_root(directory).value_or(directory))}});
  }
  const char* repository_root = git_repository_workdir(repository.get());
  if (repository_root == nullptr) throw make_input_error("git.no_working_tree");
  return fs::canonical(repository_root);
}

git_oid resolve_commit(const Repository& repository, const std::string& name) {
  Object object;
  Object commit;
  if (git_revparse_single(object.get_out_pointer(), repository.get(), name.c_str()) != 0 ||
      git_object_peel(commit.get_out_pointer(), object.get(), GIT_OBJECT_COMMIT) != 0) {
    throw make_input_error("git.unknown_revision",
                           {{"revision", name}, {"reason", get_last_error()}});
  }
  return *git_object_id(commit.get());
}

Error make_history_read_error() {
  return make_measurement_error("git.history_unreadable", {{"reason", get_last_error()}});
}

std::vector<std::string> read_parent_ids(const Repository& repository, const git_oid& commit) {
  Commit found;
  if (git_commit_lookup(found.get_out_pointer(), repository.get(), &commit) != 0)
    throw make_history_read_error();
  constexpr std::string_view label = "\nparent ";
  const std::string_view header = git_commit_raw_header(found.get());
  std::vector<std::string> parents;
  for (auto offset = header.find(label); offset != std::string::npos;
       offset = header.find(label, offset + 1))
    parents.emplace_back(header.substr(offset + label.size(), GIT_OID_SHA1_HEXSIZE));
  return parents;
}

bool is_shallow_boundary(const Repository& repository, const git_oid& commit) {
  const fs::path shallow_file = get_common_directory(repository) / "shallow";
  // The file also lists a root commit if the clone's depth equals the length of the history.
  return read_file_if_present(shallow_file).value_or("").contains(git_oid_tostr_s(&commit)) &&
         !read_parent_ids(repository, commit).empty();
}

std::string to_repository_path(const fs::path& repository_root, const fs::path& file) {
  const fs::path relative = fs::weakly_canonical(file).lexically_relative(repository_root);
  if (relative.empty() || *relative.begin() == "..")
    throw make_input_error("git.path_outside_repository", {{"file", format_path(file)}});
  return relative;
}

bool find_entry(const Repository& repository, const git_oid& commit, const std::string& path,
                git_oid& id, git_object_t* kind) {
  id = {};
  Commit found;
  Tree tree;
  if (git_commit_lookup(found.get_out_pointer(), repository.get(), &commit) != 0 ||
      git_commit_tree(tree.get_out_pointer(), found.get()) != 0) {
    return false;
  }
  if (path == ".") {
    id = *git_tree_id(tree.get());
    if (kind != nullptr) *kind = GIT_OBJECT_TREE;
    return true;
  }
  // libgit2 returns GIT_ENOTFOUND both for an absent path and for an object that is not fetched.
  Handle<git_tree_entry, git_tree_entry_free> entry;
  const int code = git_tree_entry_bypath(entry.get_out_pointer(), tree.get(), path.c_str());
  if (code == 0) id = *git_tree_entry_id(entry.get());
  if (code == 0 && kind != nullptr) *kind = git_tree_entry_type(entry.get());
  return code == 0 || (code == GIT_ENOTFOUND && git_error_last()->klass == GIT_ERROR_TREE);
}

}  // namespace perfcheck::git
