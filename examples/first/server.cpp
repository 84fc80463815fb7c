#include <weir/serve.h>

int main(int argc, char** argv) { return weir::serve(argc, argv, {}); }
