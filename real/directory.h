#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "real/descriptors.h"
#include "real/posix.h"
#include "weir/io.h"

namespace weir::real {

/// Creates the directory and its parents, durably, if they are missing, for their owner alone.
Result<void> make_directory(const std::string& path);
/// Locks the directory while the descriptor is open. The lock is on the directory itself, so it
/// leaves no file behind.
Result<Descriptor> lock_directory(const std::string& path);

/// The operations of `Disk`, as blocking calls. Threads may share it, but only one at a time may
/// work on any one name.
class Directory {
 public:
  Directory(std::string path, Descriptor locked, std::size_t max_open_files, bool read_only);

  /// Writes the parts one after the other. `synced_next` is a hint.
  Result<void> write(const std::string& name, std::uint64_t offset, std::span<const Bytes> parts,
                     bool synced_next);
  Result<Bytes> read(const std::string& name, std::uint64_t offset, std::size_t size);
  Result<void> sync(const std::string& name);
  Result<void> truncate(const std::string& name, std::uint64_t size);
  Result<void> rename(const std::string& from, const std::string& to);
  Result<void> remove(const std::string& name);
  Result<void> sync_names();
  Result<std::vector<FileInfo>> list();
  Result<std::uint64_t> free_space();

 private:
  /// Writes past the page cache. Returns false if the bytes must be written the usual way.
  bool write_directly(OpenFile& file, std::uint64_t offset, std::string_view bytes);
  /// Closes the directory and its files to all but their owner. This waits for the first write, so
  /// that a directory which is only read, or is refused as another's, stays as it was.
  void make_private();
  Result<DescriptorCache::Lease> open(const std::string& name, bool create);
  [[nodiscard]] tl::unexpected<Error> failure(int number, const char* action,
                                              const std::string& name) const;

  std::string path_;
  Descriptor descriptor_;
  DescriptorCache files_;
  std::once_flag made_private_;
  /// True until the file system refuses a direct write.
  std::atomic<bool> writes_directly_ = true;
};

}  // namespace weir::real
