/* The sandbox's su and runuser. The real ones would stay who they were: see sudo.h. */
#pragma once

int su_main(int argc, char **argv);
