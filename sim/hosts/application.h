#pragma once

#include <functional>
#include <list>
#include <string>
#include <vector>

#include "sim/hosts/session.h"

namespace weir::sim {

/// A host with one `Client` and the jobs that use it.
class Application {
 public:
  /// A job that has not returned when its process dies is called again after the restart, so it
  /// keeps its progress in its captures.
  using Job = std::function<void(Session&)>;

  Application(World& world, Journal& journal, const std::string& name, ClientOptions options);

  [[nodiscard]] Host& host() const { return host_; }
  [[nodiscard]] const std::string& namespace_name() const { return options_.namespace_name; }
  [[nodiscard]] const ClientOptions& options() const { return options_; }
  /// Null while it is down.
  [[nodiscard]] Process* process() const { return process_; }

  /// Those that its running process has open.
  [[nodiscard]] const Handles& handles() const { return *handles_; }

  void start(std::string name, Job job);
  [[nodiscard]] bool idle() const { return jobs_.empty(); }
  /// For each job that has not returned, its name and its last few operations.
  [[nodiscard]] std::vector<std::string> describe_jobs() const;

  void crash();
  void restart();

 private:
  struct NamedJob {
    std::string name;
    Job run;
  };

  [[nodiscard]] std::string client_name() const;
  [[nodiscard]] std::string task_name(const NamedJob& job) const;
  void launch(std::list<NamedJob>::iterator job);

  Journal& journal_;
  Host& host_;
  ClientOptions options_;
  Process* process_ = nullptr;
  Client* client_ = nullptr;
  Handles* handles_ = nullptr;
  std::uint32_t boots_ = 0;
  std::list<NamedJob> jobs_;
};

}  // namespace weir::sim
