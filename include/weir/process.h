#pragma once

/// \file
/// A program of your own on the interfaces of weir/io.h (docs/processes.md). The simulator runs it
/// through `sim::Deployment::process`, and Linux through `run_process`.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "weir/future.h"
#include "weir/io.h"
#include "weir/sometimes.h"

namespace weir {

/// What an instance of a program gets at each start. It outlives the instance.
struct ProcessContext {
  Environment environment;
  /// The instance's own directory, which survives its restarts.
  Disk& disk;
  /// The program's name, and the instance's number, from 0.
  std::string name;
  std::uint32_t index = 0;
  /// HOST:PORT of each instance, by the program's name. A broker's nodes are under "weir".
  std::map<std::string, std::vector<std::string>> addresses;
  /// Writes a line to the trace, or to standard error.
  std::function<void(const std::string& line)> log;
  /// Ends the process soon after, as a failure. The simulator starts it again, as a service manager
  /// would.
  std::function<void(const Error& why)> exit;

  /// The addresses of this program's instances, this one's included.
  [[nodiscard]] const std::vector<std::string>& peers() const { return addresses.at(name); }
  /// Where this instance is to listen.
  [[nodiscard]] const std::string& address() const { return peers().at(index); }
};

/// Starts an instance. It is called on the event loop, and what it returns is destroyed when the
/// process ends. Keep an instance's state there, and not in globals.
using ProcessFactory = std::function<std::shared_ptr<void>(const ProcessContext&)>;

/// The `main` of one instance on Linux, which runs until SIGTERM, SIGINT or `ProcessContext::exit`.
/// Link `weir::client`. Returns the exit status: 0, 1 for a failure, or 2 for wrong usage.
///
/// The flags are `--data DIR`, `--index N`, `--peers HOST:PORT,...` and, for each other program
/// that it calls, `--addresses NAME=HOST:PORT,...`.
int run_process(int argc, const char* const* argv, const std::string& name,
                const ProcessFactory& factory);

/// Runs `body` as a task beside an event loop on Linux, and returns its result. Link
/// `weir::client`.
int run_task(const std::function<int(Environment)>& body);

/// Calls `begin` on the event loop, and blocks the calling task until the completion is called.
/// Later calls of the completion do nothing.
template <class T>
Result<T> await(Environment environment, std::function<void(Completion<T>)> begin) {
  const auto slot = std::make_shared<detail::Slot<Result<T>>>();
  environment.tasks.post([slot, begin = std::move(begin)] {
    begin([slot](Result<T> result) {
      if (!slot->full()) slot->set(std::move(result));
    });
  });
  return slot->take(environment.tasks);
}

}  // namespace weir
