# Dumps or loads a schema with the calls behind Rails' db:schema:dump and
# db:schema:load, for t/manual/portable_dumps.pl.
#
# Usage: ruby rails_schema.rb dump|load ruby|sql FILE [INITIALIZER]

require "active_record"

action, format, file, initializer = ARGV
load initializer if initializer

ActiveRecord::Base.configurations =
  { "test" => { "adapter" => "postgresql", "database" => ENV.fetch("PGDATABASE") } }
ActiveRecord::Base.establish_connection(:test)
config = ActiveRecord::Base.connection_db_config
tasks = ActiveRecord::Tasks::DatabaseTasks
tasks.db_dir = File.dirname(file)
ENV["SCHEMA"] = file
ENV["VERBOSE"] = "false"

if action == "dump"
  tasks.dump_schema(config, format.to_sym)
else
  tasks.load_schema(config, format.to_sym, file)

  class Event < ActiveRecord::Base; end
  puts "inserted #{Event.create!.id}"
end
