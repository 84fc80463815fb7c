// For LD_PRELOAD: before and after each change to the directory RECORD_FROM, saves what a crash at
// that moment would leave, as RECORD_TO/KIND/TIME. See crashes.h.

#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <string>

namespace {

namespace fs = std::filesystem;

class Recorder {
 public:
  Recorder() {
    find_new_files();
    for (const auto& [name, synced] : names_) *synced = contents_of(name);
    synced_names_ = names_;
  }

  /// Makes the call alone, and runs `succeeded` if it has.
  auto step(auto call, auto succeeded) {
    const std::lock_guard lock(mutex_);
    record();
    const auto result = call();
    const int error = errno;
    if (result >= 0) succeeded(*this);
    record();
    errno = error;
    return result;
  }

  void on_synced(int descriptor) {
    const fs::path path = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
    if (path == from_) synced_names_ = names_;
    const auto file = names_.find(path.filename());
    if (path.parent_path() == from_ && file != names_.end()) {
      *file->second = contents_of(file->first);
    }
  }
  void on_renamed(const std::string& from, const std::string& to) {
    if (auto file = names_.extract(from)) names_[to] = file.mapped();
  }
  void on_removed(const std::string& name) { names_.erase(name); }

 private:
  using Image = std::map<std::string, std::string>;
  /// Each file's contents as of its last sync.
  using Names = std::map<std::string, std::shared_ptr<std::string>>;

  [[nodiscard]] std::string contents_of(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(from_ / name, std::ios::binary).rdbuf();
    return bytes.str();
  }

  void find_new_files() {
    for (const auto& file : fs::directory_iterator(from_)) {
      names_.try_emplace(file.path().filename(), std::make_shared<std::string>());
    }
  }

  static Image synced_contents(const Names& names) {
    Image image;
    for (const auto& [name, synced] : names) image[name] = *synced;
    return image;
  }

  void record() {
    find_new_files();
    Image cached;
    for (const auto& [name, synced] : names_) cached[name] = contents_of(name);
    save("kill", cached);
    save("power-cut", synced_contents(synced_names_));
    save("power-cut-keeping-names", synced_contents(names_));
  }

  void save(const std::string& kind, const Image& image) {
    auto& [last, last_path] = saved_[kind];
    if (last == image) return;
    const fs::path draft = to_ / "draft";
    fs::create_directories(draft);
    for (const auto& [name, bytes] : image) {
      if (last.contains(name) && last.at(name) == bytes) {
        fs::create_hard_link(last_path / name, draft / name);
      } else {
        std::ofstream(draft / name, std::ios::binary) << bytes;
      }
    }
    fs::create_directories(to_ / kind);
    const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
    last = image;
    last_path = to_ / kind / std::to_string(now);
    fs::rename(draft, last_path);
  }

  fs::path from_ = fs::canonical(std::getenv("RECORD_FROM"));
  fs::path to_ = std::getenv("RECORD_TO");
  std::mutex mutex_;
  Names names_;
  Names synced_names_;
  /// The latest image of each kind, and where it is.
  std::map<std::string, std::pair<Image, fs::path>> saved_;
};

Recorder& recorder() {
  // Never destroyed, since the disk's threads may outlive it.
  static auto* const only = new Recorder;
  return *only;
}

template <class... Arguments>
auto recorded(auto* function, const char* name, auto succeeded, Arguments... arguments) {
  const auto next = reinterpret_cast<decltype(function)>(dlsym(RTLD_NEXT, name));
  return recorder().step([&] { return next(arguments...); }, succeeded);
}

void not_durable_yet(Recorder& /*recorder*/) {}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
  return recorded(&pwrite, "pwrite", not_durable_yet, descriptor, bytes, size, offset);
}

ssize_t pwritev(int descriptor, const iovec* parts, int count, off_t offset) {
  return recorded(&pwritev, "pwritev", not_durable_yet, descriptor, parts, count, offset);
}

int ftruncate(int descriptor, off_t size) noexcept {
  return recorded(&ftruncate, "ftruncate", not_durable_yet, descriptor, size);
}

int fsync(int descriptor) {
  const auto note = [=](Recorder& each) { each.on_synced(descriptor); };
  return recorded(&fsync, "fsync", note, descriptor);
}

int fdatasync(int descriptor) {
  const auto note = [=](Recorder& each) { each.on_synced(descriptor); };
  return recorded(&fdatasync, "fdatasync", note, descriptor);
}

int renameat(int from_directory, const char* from, int to_directory, const char* to) noexcept {
  const auto note = [=](Recorder& each) { each.on_renamed(from, to); };
  return recorded(&renameat, "renameat", note, from_directory, from, to_directory, to);
}

int unlinkat(int directory, const char* name, int flags) noexcept {
  const auto note = [=](Recorder& each) { each.on_removed(name); };
  return recorded(&unlinkat, "unlinkat", note, directory, name, flags);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
