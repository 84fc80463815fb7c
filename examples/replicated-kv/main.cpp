// `kv serve FLAGS` runs an instance, `kv put ADDRESS KEY VALUE` writes, and `kv get ADDRESS KEY`
// reads.

#include <iostream>
#include <vector>

#include "kv.h"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::string verb = words.empty() ? "" : words[0];
  if (verb == "serve") return weir::run_process(argc - 1, argv + 1, "kv", kv::replica());
  if (!(verb == "get" && words.size() == 3) && !(verb == "put" && words.size() == 4)) {
    std::cerr << "usage: kv serve --help | kv put ADDRESS KEY VALUE | kv get ADDRESS KEY\n";
    return 2;
  }
  return weir::run_task([&](weir::Environment environment) {
    const auto value = verb == "put" ? std::optional(words[3]) : std::nullopt;
    const weir::Result<std::string> reply = kv::request(environment, words[1], words[2], value);
    if (!reply) std::cerr << "kv: " << reply.error().message << '\n';
    if (reply && !value) std::cout << *reply << '\n';
    return reply ? 0 : 1;
  });
}
