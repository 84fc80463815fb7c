#include "tests/process/crashes.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "tests/process/cluster.h"

namespace weir::test {
namespace {

std::size_t hash_of_files(const std::filesystem::path& directory) {
  std::size_t sum = 0;
  for (const auto& file : std::filesystem::directory_iterator(directory)) {
    sum += std::hash<std::string>()(file.path().filename().string() + '/' + read_file(file));
  }
  return sum;
}

}  // namespace

Words Crashes::recording(const std::string& directory) {
  return Words{"/usr/bin/env", "LD_PRELOAD=" + built_program("crash-recorder.so"),
               "RECORD_FROM=" + directory, "RECORD_TO=" + scratch_ / std::to_string(processes_++)} +
         weir_command({});
}

std::vector<Crashes::Crash> Crashes::all() const {
  std::vector<Crash> crashes;
  std::set<std::vector<std::size_t>> seen;
  for (const char* kind : {"kill", "power-cut", "power-cut-keeping-names"}) {
    // A step is timed before its call returns, and so before anything that it causes elsewhere.
    std::multimap<std::int64_t, std::pair<std::size_t, std::filesystem::path>> steps;
    for (std::size_t process = 0; process < processes_; ++process) {
      for (const auto& step :
           std::filesystem::directory_iterator(scratch_.path() / std::to_string(process) / kind)) {
        steps.emplace(std::stoll(step.path().filename().string()), std::pair(process, step.path()));
      }
    }
    // A process that has yet to start has the directory that its first record shows.
    std::vector<std::filesystem::path> directories(processes_);
    std::vector<std::size_t> hashes(processes_);
    for (const auto& [time, step] : steps) {
      if (!directories[step.first].empty()) continue;
      directories[step.first] = step.second;
      hashes[step.first] = hash_of_files(step.second);
    }
    std::size_t number = 0;
    for (const auto& [time, step] : steps) {
      directories[step.first] = step.second;
      hashes[step.first] = hash_of_files(step.second);
      const std::string name = fmt::format("{} at step {} of {}", kind, ++number, steps.size());
      if (seen.insert(hashes).second) crashes.push_back({name, directories});
    }
  }
  return crashes;
}

}  // namespace weir::test
