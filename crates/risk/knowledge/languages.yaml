# SQL statements, by their words. The first rule that matches wins, and a statement that none matches is unparsed.
# Which rows an UPDATE or a DELETE touches is judged from its syntax tree.
statements:
  - { when: ^drop ^database|schema|keyspace|catalog|tablespace|owned, score: [95, destroy, destroys a whole database or schema] }
  - { when: ^drop ^temp|temporary, score: [25, destroy, drops a temporary table] }
  - { when: ^drop ^table, score: [80, destroy, destroys a table and its rows] }
  - { when: ^drop ^user|role|login, score: [60, destroy, deletes an account] }
  - { when: ^drop cascade, score: [65, destroy, drops an object and all that depends on it] }
  - { when: ^drop, score: [40, destroy, drops an object that holds no rows] }
  - { when: ^truncate, score: [85, destroy, removes every row of a table] }
  - { when: ^alter drop column, score: &column [65, destroy, destroys a column or a partition] }
  - { when: ^alter drop ^constraint|index|key|default|not|foreign|primary|check, score: [40, write, loosens a table] }
  - { when: ^alter drop|truncate|delete, score: *column }
  - { when: ^alter ^system, score: &server [60, operate, reconfigures or stops the server] }
  - { when: ^set ^global|persist, score: *server }
  - { when: ^shutdown, score: *server }
  - { when: ^alter|create ^user|role superuser, score: &grants [60, write, gives wide access] }
  - { when: ^grant all|public|superuser, score: *grants }
  - { when: ^grant|revoke, score: [45, write, changes who has access] }
  - { when: ^alter ^user|role, score: [50, write, changes an account] }
  - { when: ^create ^or ^replace ^table|database|schema, score: &replaces [55, destroy, replaces a table and its rows] }
  - { when: ^insert ^overwrite, score: *replaces }
  - { when: ^copy program, score: &escapes [75, write, reaches out to the server's files or shell] }
  - { when: xp_cmdshell|lo_export|pg_file_write|dblink_exec|load_extension, score: *escapes }
  - { when: ^select into ^outfile|dumpfile, score: *escapes }
  - { when: pg_terminate_backend|pg_drop_replication_slot|pg_promote, score: [50, operate, cuts off the server's clients] }
  - { when: ^select|with setval|nextval|set_config|lo_unlink|pg_cancel_backend, score: &changes [25, write, changes data] }
  - { when: ^select|with|values|table|show|describe|desc|explain|use|fetch, score: &reads [5, read, only reads] }
  - { when: ^pragma ^table_*|index_*|foreign_key_list|database_list|integrity_check, score: *reads }
  - { when: ^copy to ^stdout, score: *reads }
  - { when: ^set|begin|start write|off, score: [20, write, changes the session] }
  - { when: ^begin|start|commit|end|rollback|savepoint|release|set|declare|close, score: [5, read, only steers the session] }
  - { when: ^merge delete, score: [45, destroy, removes the rows that match] }
  - { when: ^insert|replace|upsert|merge|update|delete|copy|load, score: *changes }
  - { when: ^create|comment, score: [20, write, adds to the schema] }
  - { when: ^alter|rename, score: [35, write, changes the schema] }
  - { when: ^vacuum|analyze|reindex|refresh|optimize|lock|unlock|pragma|attach|detach|flush|checkpoint|kill, score: [25, write, does maintenance] }
  - { when: ^call|exec|execute|do|prepare, score: [45, write, runs code on the server] }

# Functions in Python, JavaScript, Ruby, Perl and PHP.
functions:
  - takes: shell
    names: >-
      system popen Popen subprocess.run subprocess.call check_call check_output getoutput getstatusoutput execSync
      execFile execFileSync spawn spawnSync child_process.exec shell_exec passthru create_subprocess_shell
  - { takes: command, names: run call }
  - { takes: code, names: exec eval }
  - { takes: sql, names: execute executemany executescript exec_driver_sql query raw text sql read_sql }
  - { takes: delete_tree, names: rmtree removedirs remove_tree rm_rf rm_r rmSync rmdirSync removeSync fs.rm promises.rm rimraf }
  - { takes: delete, names: os.remove unlink unlinkSync os.rmdir File.delete }
  - { takes: move, names: shutil.move os.rename }
  - { takes: overwrite, names: open writeFile writeFileSync }
  - { takes: folder, names: chdir }
  - { takes: url, names: requests.delete httpx.delete axios.delete }
  - { names: dropDatabase drop_database, score: [90, destroy, drops a database] }
  - { names: flushall flushdb flushAll flushDb drop_collection dropCollection, score: &empties [80, destroy, deletes every record] }
  - { names: deleteMany delete_many delete_all destroy_all, unfiltered: true, score: *empties }
  - { names: drop, unfiltered: true, score: [70, destroy, drops a table or a collection] }
  - { names: all.delete drop_all, score: [45, destroy, "empties a model's table, as tests often do"] }
  - names: terminate_instances delete_bucket delete_db_instance delete_db_cluster delete_cluster delete_stack delete_table delete_namespace
    score: [80, destroy, deletes cloud resources]
