/* The subcommands. argv[0] is the command's name, and the result is the process's exit status. */
#ifndef TKG_COMMANDS_H
#define TKG_COMMANDS_H

enum { TKG_EXIT_OK = 0, TKG_EXIT_FAILURE = 1, TKG_EXIT_USAGE = 2 };

int tkg_command_select(int argc, char **argv);
int tkg_command_generate(int argc, char **argv);
int tkg_command_verify(int argc, char **argv);
int tkg_command_bench(int argc, char **argv);
int tkg_command_tune(int argc, char **argv);
int tkg_command_info(int argc, char **argv);
int tkg_command_doctor(int argc, char **argv);

#endif
