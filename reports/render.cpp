#include "reports/render.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

namespace weir::reports {
namespace {

using Scratch = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;

tl::unexpected<Error> system_error(const std::string& what, int number = errno) {
  return fail(ErrorCode::io, fmt::format("{}: {}", what, std::strerror(number)));
}

Result<std::string> convert(const std::string& dot, const std::string& format) {
  const Scratch input(std::tmpfile());
  const Scratch output(std::tmpfile());
  if (!input || !output || std::fwrite(dot.data(), 1, dot.size(), input.get()) != dot.size() ||
      std::fseek(input.get(), 0, SEEK_SET) != 0) {
    return system_error("cannot write a temporary file");
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(input.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
  std::string program = "dot";
  std::string flag = "-T" + format;
  const std::array<char*, 3> arguments{program.data(), flag.data(), nullptr};
  pid_t process = 0;
  const int refusal = posix_spawnp(&process, "dot", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (refusal != 0) {
    return system_error(
        fmt::format("a .{} needs Graphviz, and a .dot does not; cannot run 'dot'", format),
        refusal);
  }
  int status = 0;
  while (waitpid(process, &status, 0) < 0) {
    if (errno != EINTR) return system_error("cannot wait for 'dot'");
  }
  if (status != 0) return fail(ErrorCode::io, "'dot' has failed; see its error output");
  std::rewind(output.get());
  std::string picture;
  std::array<char, 4096> chunk{};
  while (const std::size_t size = std::fread(chunk.data(), 1, chunk.size(), output.get())) {
    picture.append(chunk.data(), size);
  }
  return picture;
}

}  // namespace

Result<void> check_format(const std::string& path) {
  const std::string ending = std::filesystem::path(path).extension();
  if (ending == ".dot" || ending == ".svg" || ending == ".png") return {};
  return fail(ErrorCode::invalid_argument,
              fmt::format("expected a name that ends in .dot, .svg or .png, found '{}'", path));
}

Result<void> render(const std::string& dot, const std::string& path) {
  const std::string format = std::filesystem::path(path).extension().string().substr(1);
  const Result<std::string> picture = format == "dot" ? dot : convert(dot, format);
  return picture.and_then([&](const std::string& bytes) { return write_file(path, bytes); });
}

Result<std::string> inline_svg(const std::string& dot) {
  return convert(dot, "svg").map([](const std::string& file) {
    return file.substr(std::min(file.find("<svg"), file.size()));
  });
}

Result<void> write_file(const std::string& path, const std::string& contents) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents << std::flush)) return system_error("cannot write " + path);
  return {};
}

}  // namespace weir::reports
