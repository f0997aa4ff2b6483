#include <amsa/base.h>

#include <stdio.h>

int main(void) { return puts("amsa " AMSA_VERSION) < 0; }
