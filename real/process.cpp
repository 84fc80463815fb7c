#include "weir/process.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <optional>

#include "real/address.h"
#include "real/disk.h"
#include "real/loop.h"

namespace weir {
namespace {

constexpr int kWrongUsage = 2;

struct ProcessFlags {
  std::string data;
  std::uint32_t index = 0;
  std::map<std::string, std::vector<std::string>> addresses;
};

std::vector<std::string> addresses_in(const std::string& flag, const std::string& list) {
  std::vector<std::string> all = CLI::detail::split(list, ',');
  for (const std::string& each : all) {
    if (const auto address = real::parse_address(each); !address)
      throw CLI::ValidationError(flag, address.error().message);
  }
  return all;
}

void declare_flags(CLI::App& app, const std::string& name, ProcessFlags& flags) {
  app.add_option("--data", flags.data, "The instance's directory")->type_name("DIR")->required();
  app.add_option("--index", flags.index, "The instance's place in --peers, from 0")->type_name("N");
  app.add_option_function<std::string>(
         "--peers",
         [&flags, name](const std::string& list) {
           flags.addresses[name] = addresses_in("--peers", list);
         },
         "The addresses of all instances, this one's included")
      ->type_name("HOST:PORT,...")
      ->required();
  app.add_option_function<std::vector<std::string>>(
         "--addresses",
         [&flags, name](const std::vector<std::string>& all) {
           for (const std::string& each : all) {
             const std::size_t equals = each.find('=');
             if (equals == std::string::npos || each.substr(0, equals) == name)
               throw CLI::ValidationError("--addresses",
                                          "expected another program's NAME=HOST:PORT,...");
             flags.addresses[each.substr(0, equals)] =
                 addresses_in("--addresses", each.substr(equals + 1));
           }
         },
         "The addresses of another program; \"weir\" is the broker")
      ->type_name("NAME=HOST:PORT,...");
  app.callback([&flags, name] {
    const std::size_t count = flags.addresses.at(name).size();
    if (flags.index < count) return;
    throw CLI::ValidationError(
        "--index",
        fmt::format("--peers has the instances 0 to {}, and not {}", count - 1, flags.index));
  });
}

/// Hands what a task throws to the loop, as if a callback had thrown it.
class ReportingTasks final : public Tasks {
 public:
  explicit ReportingTasks(Tasks& tasks) : tasks_(tasks) {}

  void start(Callback body) override {
    tasks_.start([&tasks = tasks_, body = std::move(body)] {
      try {
        body();
      } catch (const std::exception&) {
        tasks.post([thrown = std::current_exception()] { std::rethrow_exception(thrown); });
      }
    });
  }
  std::shared_ptr<Waker> waker() override { return tasks_.waker(); }
  void block() override { tasks_.block(); }
  void post(Callback work) override { tasks_.post(std::move(work)); }

 private:
  Tasks& tasks_;
};

Result<void> run_instance(const std::string& name, const ProcessFlags& flags,
                          const ProcessFactory& factory,
                          const std::function<void(const std::string&)>& log) {
  // Declared before the loop, whose tasks unwind and whose callbacks go only when it is destroyed.
  std::optional<ReportingTasks> tasks;
  std::optional<ProcessContext> context;
  Result<void> ending;
  real::Loop loop;
  const Result<std::unique_ptr<Disk>> disk = real::open_disk(loop, flags.data);
  if (!disk) return fail(disk.error());
  const Environment plain = loop.environment();
  const Environment environment{plain.clock, plain.network, plain.random,
                                tasks.emplace(plain.tasks)};
  context.emplace(ProcessContext{environment, **disk, name, flags.index, flags.addresses, log,
                                 [&](const Error& why) {
                                   if (ending) ending = fail(why);
                                   loop.stop();
                                 }});
  loop.on_termination([&loop](int /*signal*/) { loop.stop(); });
  std::shared_ptr<void> instance;
  try {
    plain.tasks.post([&] { instance = factory(*context); });
    loop.run();
  } catch (const std::exception& thrown) {
    ending = fail(ErrorCode::aborted, thrown.what());
  }
  loop.end_tasks();
  return ending;
}

}  // namespace

int run_process(int argc, const char* const* argv, const std::string& name,
                const ProcessFactory& factory) {
  ProcessFlags flags;
  CLI::App app("Runs one instance of " + name + ".", name);
  declare_flags(app, name, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kWrongUsage;
  }
  const auto log = [who = fmt::format("{}-{}", name, flags.index)](const std::string& line) {
    std::fputs(fmt::format("{}: {}\n", who, line).c_str(), stderr);
  };
  const Result<void> ended = run_instance(name, flags, factory, log);
  if (!ended) log("error: " + ended.error().message);
  return ended ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run_task(const std::function<int(Environment)>& body) {
  int status = EXIT_FAILURE;
  std::exception_ptr thrown;
  real::Loop loop;
  loop.environment().tasks.start([&] {
    try {
      status = body(loop.environment());
    } catch (const std::exception&) {
      thrown = std::current_exception();
    }
    loop.stop();
  });
  loop.run();
  if (thrown) std::rethrow_exception(thrown);
  return status;
}

}  // namespace weir
