// For LD_PRELOAD: every read of a file of the log fails, as on a disk with bad sectors.

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pread(int descriptor, void* into, size_t size, off_t offset) {
  std::error_code ignored;
  const auto path =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
  if (path.filename().string().starts_with("log-")) {
    errno = EIO;
    return -1;
  }
  return reinterpret_cast<decltype(&pread)>(dlsym(RTLD_NEXT, "pread"))(descriptor, into, size,
                                                                       offset);
}
