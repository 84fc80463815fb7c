#include "sim/cli/debugger.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace weir::sim::cli {
namespace {

bool is_traced() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word == "TracerPid:") return status >> word && word != "0";
  }
  return false;
}

}  // namespace

void require_debugger(const std::vector<std::string>& arguments) {
  if (is_traced()) return;
  std::vector<std::string> command{"gdb", "-q", "-ex", "run", "--args"};
  command.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  command.insert(command.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers;
  for (std::string& word : command) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp("gdb", pointers.data());
  throw std::runtime_error(fmt::format(
      "--break-at: cannot run gdb: {}; install it, or run this command in another debugger",
      std::strerror(errno)));
}

void break_here() { std::raise(SIGTRAP); }

}  // namespace weir::sim::cli
