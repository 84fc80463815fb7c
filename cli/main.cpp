#include <fcntl.h>
#include <unistd.h>

#include <exception>
#include <string_view>

#include "cli/commands.h"
#include "server/programs/stock.h"
#include "weir/connect.h"
#include "weir/serve.h"

namespace weir::cli {
namespace {

/// Replaces each closed standard descriptor with one on which every operation fails. Otherwise the
/// event loop would get that number, and output would go there unnoticed.
void occupy_closed_descriptors() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(number, F_GETFD) >= 0) continue;
    ::open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

ExitStatus perform(const Request& request) {
  Client client = connect(request.client);
  const Context context{client, request.json ? json_format() : text_format(),
                        request.client.timeout, request.client};
  return conclude(
      std::visit([&](const auto& command) { return run(command, context); }, request.command));
}

ExitStatus dispatch(int argc, char** argv) {
  auto parsed = parse_command_line(argc, argv);
  if (const auto* verify = std::get_if<Verify>(&parsed)) return conclude(run(*verify));
  if (const auto* salvage = std::get_if<Salvage>(&parsed)) return conclude(run(*salvage));
  if (const auto* restore = std::get_if<Restore>(&parsed)) return conclude(run(*restore));
  if (const auto* request = std::get_if<Request>(&parsed)) return perform(*request);
  return std::get<ExitStatus>(parsed);
}

}  // namespace
}  // namespace weir::cli

int main(int argc, char** argv) {
  weir::cli::occupy_closed_descriptors();
  try {
    if (argc > 1 && std::string_view(argv[1]) == "serve") {
      return weir::serve(argc, argv, weir::stock_programs());
    }
    return static_cast<int>(weir::cli::dispatch(argc, argv));
  } catch (const std::exception& error) {
    weir::cli::print_error(error.what());
    return static_cast<int>(weir::cli::ExitStatus::failure);
  }
}
