/* The sandbox's end of `sbx cp`. */
#pragma once

/*
 * copy send PATH | copy follow PATH: writes a pack to stdout, of the link itself or its target.
 * copy receive PATH NAME: reads one from stdin, into PATH as NAME if that is a directory.
 */
int copy_main(int argc, char **argv);
