/*
 * The sandbox's sudo. The agent already owns every file that it may change, so this adds no power:
 * it runs a command as uid 0 of a nested user namespace, for programs that insist on being root.
 * There is only one uid, so calls that change ids and owners are made to succeed and do nothing.
 */
#pragma once

int sudo_main(int argc, char **argv);
