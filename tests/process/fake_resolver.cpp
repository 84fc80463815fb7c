// A getaddrinfo for LD_PRELOAD that never uses the network. A name's answer is the content of the
// file of that name in the directory FAKE_RESOLVER: a numeric address, `down` for a temporary
// failure, or `stuck` to block until the file changes. A name without a file is unknown. Each
// question first makes the file NAME.asked.

#include <dlfcn.h>
#include <netdb.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

namespace {

std::string answer_in(const std::string& path) {
  std::string answer;
  std::ifstream(path) >> answer;
  return answer;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                           addrinfo** found) {
  auto* const genuine = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
  addrinfo numeric = hints != nullptr ? *hints : addrinfo{};
  const bool may_look_up = (numeric.ai_flags & AI_NUMERICHOST) == 0;
  numeric.ai_flags |= AI_NUMERICHOST;
  const int status = genuine(name, service, &numeric, found);
  if (status == 0 || !may_look_up) return status;

  // NOLINTNEXTLINE(concurrency-mt-unsafe): no program changes its environment.
  const std::string path = std::string(std::getenv("FAKE_RESOLVER")) + "/" + name;
  std::string answer = answer_in(path);
  std::ofstream(path + ".asked").flush();
  for (; answer == "stuck"; answer = answer_in(path)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (answer.empty()) return EAI_NONAME;
  return answer == "down" ? EAI_AGAIN : genuine(answer.c_str(), service, &numeric, found);
}
