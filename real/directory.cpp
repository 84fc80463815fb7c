#include "real/directory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <limits>
#include <utility>

namespace weir::real {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kSectorBytes = 512;
constexpr std::size_t kMaxDirectBytes = std::size_t{4} << 20U;
/// A read of up to this size does not ask how long its file is.
constexpr std::size_t kSmallReadBytes = std::size_t{128} << 10U;

Result<Descriptor> open_directory(const fs::path& path) {
  Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return fail(file_error(errno, "open the directory", path));
  return directory;
}

Result<void> sync_parent(const fs::path& path) {
  const Result<Descriptor> parent = open_directory(path / "..");
  if (!parent) return fail(parent.error());
  if (::fsync(parent->get()) != 0) return fail(file_error(errno, "sync the parent of", path));
  return {};
}

/// Sets errno if it fails.
bool set_direct(OpenFile& file, bool direct) {
  if (file.direct != direct && ::fcntl(file.descriptor.get(), F_SETFL, direct ? O_DIRECT : 0) != 0)
    return false;
  file.direct = direct;
  return true;
}

Result<void> check_name(const std::string& name) {
  if (!Disk::is_file_name(name)) {
    return fail(ErrorCode::invalid_argument, fmt::format("'{}' is not a file's name", name));
  }
  return {};
}

}  // namespace

Result<void> make_directory(const std::string& path) {
  fs::path prefix;
  for (const fs::path& part : fs::path(path)) {
    prefix /= part;
    if (::mkdir(prefix.c_str(), 0700) == 0) {
      // Without this sync, a power cut could take the directory, and every synced file in it.
      if (auto synced = sync_parent(prefix); !synced) return fail(synced.error());
    } else if (const int error = errno; ::access(prefix.c_str(), F_OK) != 0) {
      return fail(file_error(error, "create the directory", prefix));
    }
  }
  return {};
}

Result<Descriptor> lock_directory(const std::string& path) {
  Result<Descriptor> directory = open_directory(path);
  if (!directory) return directory;
  if (::flock(directory->get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return fail(file_error(errno, "lock the directory", path));
    return fail(ErrorCode::io, fmt::format("the data directory {} is locked by another process; "
                                           "stop that process or choose another directory",
                                           path));
  }
  // Whoever made the directory may not have synced its name. A parent that we may not read is one
  // in which we made nothing.
  if (::access((fs::path(path) / "..").c_str(), R_OK) == 0) {
    if (auto synced = sync_parent(path); !synced) return fail(synced.error());
  }
  return directory;
}

Directory::Directory(std::string path, Descriptor locked, std::size_t max_open_files,
                     bool read_only)
    : path_(std::move(path)),
      descriptor_(std::move(locked)),
      files_(descriptor_.get(), max_open_files, read_only) {}

Result<void> Directory::write(const std::string& name, std::uint64_t offset,
                              std::span<const Bytes> parts, bool synced_next) {
  std::call_once(made_private_, [this] { make_private(); });
  const auto file = open(name, /*create=*/true);
  if (!file) return fail(file.error());
  (*file)->dirty = true;
  if (synced_next && parts.size() == 1 && write_directly(**file, offset, parts.front().view())) {
    return {};
  }
  if (!set_direct(**file, false)) return failure(errno, "write", name);

  std::vector<iovec> buffers;
  buffers.reserve(parts.size());
  for (const Bytes& part : parts) {
    if (!part.empty()) buffers.push_back({const_cast<char*>(part.data()), part.size()});
  }
  for (std::span left(buffers); !left.empty();) {
    const ssize_t written = uninterrupted([&] {
      return ::pwritev((*file)->descriptor.get(), left.data(),
                       static_cast<int>(std::min<std::size_t>(left.size(), IOV_MAX)),
                       static_cast<off_t>(offset));
    });
    if (written < 0) return failure(errno, "write", name);
    auto size = static_cast<std::size_t>(written);
    offset += size;
    for (; !left.empty() && size >= left[0].iov_len; left = left.subspan(1)) {
      size -= left[0].iov_len;
    }
    if (size > 0) left[0] = {static_cast<char*>(left[0].iov_base) + size, left[0].iov_len - size};
  }
  return {};
}

bool Directory::write_directly(OpenFile& file, std::uint64_t offset, std::string_view bytes) {
  struct alignas(4096) Buffer : std::array<char, kMaxDirectBytes> {};
  const std::size_t size = bytes.size();
  if (!writes_directly_ || size > kMaxDirectBytes || (offset | size) % kSectorBytes != 0)
    return false;
  thread_local const auto aligned = std::make_unique_for_overwrite<Buffer>();
  bytes.copy(aligned->data(), size);

  const ssize_t written = !set_direct(file, true) ? -1 : uninterrupted([&] {
    return ::pwrite(file.descriptor.get(), aligned->data(), size, static_cast<off_t>(offset));
  });
  if (written < 0 && errno == EINVAL) writes_directly_ = false;
  return written == static_cast<ssize_t>(size);
}

Result<Bytes> Directory::read(const std::string& name, std::uint64_t offset, std::size_t size) {
  const auto file = open(name, /*create=*/false);
  if (!file) return fail(file.error());
  if (!set_direct(**file, false)) return failure(errno, "read", name);
  const int descriptor = (*file)->descriptor.get();

  auto end = static_cast<std::uint64_t>(std::numeric_limits<off_t>::max());
  // Callers may ask for far more than there is, to get the whole file.
  if (size > kSmallReadBytes) {
    struct stat status{};
    if (::fstat(descriptor, &status) != 0) return failure(errno, "read", name);
    end = static_cast<std::uint64_t>(status.st_size);
  }
  std::string bytes(std::min<std::uint64_t>(size, end - std::min(end, offset)), '\0');

  for (std::size_t filled = 0; filled < bytes.size();) {
    const ssize_t got = uninterrupted([&] {
      return ::pread(descriptor, bytes.data() + filled, bytes.size() - filled,
                     static_cast<off_t>(offset + filled));
    });
    if (got < 0) return failure(errno, "read", name);
    if (got == 0) return Bytes::copy_of({bytes.data(), filled});
    filled += static_cast<std::size_t>(got);
  }
  return Bytes(std::move(bytes));
}

Result<void> Directory::sync(const std::string& name) {
  const auto file = open(name, /*create=*/false);
  if (!file) return fail(file.error());
  if (const int earlier = std::exchange((*file)->unreported_error, 0)) {
    return failure(earlier, "sync", name);
  }
  if (::fdatasync((*file)->descriptor.get()) != 0) return failure(errno, "sync", name);
  (*file)->dirty = false;
  return {};
}

Result<void> Directory::truncate(const std::string& name, std::uint64_t size) {
  const auto file = open(name, /*create=*/false);
  if (!file) return fail(file.error());
  (*file)->dirty = true;
  const int descriptor = (*file)->descriptor.get();
  if (uninterrupted([&] { return ::ftruncate(descriptor, static_cast<off_t>(size)); }) != 0) {
    return failure(errno, "truncate", name);
  }
  return {};
}

Result<void> Directory::rename(const std::string& from, const std::string& to) {
  if (auto valid = check_name(from); !valid) return valid;
  if (auto valid = check_name(to); !valid) return valid;
  if (::renameat(descriptor_.get(), from.c_str(), descriptor_.get(), to.c_str()) != 0) {
    return failure(errno, "rename", from);
  }
  files_.renamed(from, to);
  return {};
}

Result<void> Directory::remove(const std::string& name) {
  if (auto valid = check_name(name); !valid) return valid;
  if (::unlinkat(descriptor_.get(), name.c_str(), 0) != 0 && errno != ENOENT) {
    return failure(errno, "remove", name);
  }
  files_.removed(name);
  return {};
}

Result<void> Directory::sync_names() {
  if (::fsync(descriptor_.get()) != 0) return fail(file_error(errno, "sync", path_));
  return {};
}

Result<std::vector<FileInfo>> Directory::list() {
  std::vector<FileInfo> files;
  std::error_code error;
  for (fs::directory_iterator entry(path_, error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename();
    struct stat status{};
    if (::fstatat(descriptor_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
      files.push_back({std::move(name), static_cast<std::uint64_t>(status.st_size)});
    } else if (errno != ENOENT) {  // Otherwise it was removed while we listed.
      return failure(errno, "examine", name);
    }
  }
  if (error) return fail(file_error(error.value(), "list", path_));
  std::ranges::sort(files, {}, &FileInfo::name);
  return files;
}

Result<std::uint64_t> Directory::free_space() {
  struct statvfs status{};
  if (::fstatvfs(descriptor_.get(), &status) != 0) {
    return fail(file_error(errno, "measure the free space of", path_));
  }
  return std::uint64_t{status.f_bavail} * status.f_frsize;
}

void Directory::make_private() {
  // Only the owner may change the mode, so a volume that belongs to another user keeps its mode.
  ::fchmod(descriptor_.get(), 0700);
  for (const FileInfo& file : list().value_or(std::vector<FileInfo>())) {
    struct stat status{};
    if (::fstatat(descriptor_.get(), file.name.c_str(), &status, 0) == 0 &&
        S_ISREG(status.st_mode) && (status.st_mode & 0077U) != 0) {
      ::fchmodat(descriptor_.get(), file.name.c_str(), status.st_mode & 0600U, 0);
    }
  }
}

Result<DescriptorCache::Lease> Directory::open(const std::string& name, bool create) {
  if (auto valid = check_name(name); !valid) return fail(valid.error());
  auto file = files_.open(name, create);
  if (!file) return failure(file.error(), "open", name);
  return std::move(*file);
}

tl::unexpected<Error> Directory::failure(int number, const char* action,
                                         const std::string& name) const {
  return fail(file_error(number, action, fs::path(path_) / name));
}

}  // namespace weir::real
