#include "sim/hosts/application.h"

#include <fmt/format.h>

#include <utility>

namespace weir::sim {

Application::Application(World& world, Journal& journal, const std::string& name,
                         ClientOptions options)
    : journal_(journal), host_(world.add_host(name)), options_(std::move(options)) {
  restart();
}

void Application::start(std::string name, Job job) {
  const auto added = jobs_.insert(jobs_.end(), {std::move(name), std::move(job)});
  if (process_ != nullptr) launch(added);
}

std::vector<std::string> Application::describe_jobs() const {
  constexpr int kShown = 2;
  const History& history = journal_.evidence.history;
  std::vector<std::string> lines;
  for (const NamedJob& job : jobs_) {
    const std::string task = task_name(job);
    const auto obstacle = journal_.obstacles.find(task);
    lines.push_back(
        fmt::format("{} has not finished{}", task,
                    obstacle == journal_.obstacles.end() ? "" : ": " + obstacle->second));
    int shown = 0;
    for (auto operation = history.rbegin(); operation != history.rend() && shown < kShown;
         ++operation) {
      if (operation->task != task) continue;
      lines.push_back("  " + describe(*operation));
      ++shown;
    }
    if (shown > 0 || obstacle != journal_.obstacles.end()) continue;
    const std::optional<LogLine> last = journal_.last_note_of(host_.name(), job.name);
    lines.push_back(last ? "  last seen: " + describe(*last) : "  its host has done nothing yet");
  }
  return lines;
}

void Application::crash() {
  journal_.evidence.deaths.try_emplace(client_name(), journal_.now());
  process_ = nullptr;
  handles_ = nullptr;
  client_ = nullptr;
  host_.crash();
}

void Application::restart() {
  ++boots_;
  process_ = &host_.spawn();
  client_ = &process_->make<Client>(process_->environment(), options_);
  handles_ = &process_->make<Handles>();
  for (auto job = jobs_.begin(); job != jobs_.end(); ++job) launch(job);
}

std::string Application::client_name() const {
  return boots_ > 1 ? fmt::format("{}.{}", host_.name(), boots_) : host_.name();
}

std::string Application::task_name(const NamedJob& job) const {
  return client_name() + "/" + job.name;
}

void Application::launch(std::list<NamedJob>::iterator job) {
  process_->start([this, job] {
    Session session(journal_, *process_, *client_, *handles_, options_.namespace_name,
                    task_name(*job));
    job->run(session);
    jobs_.erase(job);
  });
}

}  // namespace weir::sim
