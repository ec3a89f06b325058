# Upserts ten keys five times, for t/upserts/real_clients.pl.

require "active_record"

ActiveRecord::Base.establish_connection(adapter: "postgresql", prepared_statements: false)

class Tag < ActiveRecord::Base; end

5.times do |turn|
  Tag.upsert_all((0..9).map { |name| { name: name + 10, uses: turn } }, unique_by: :name)
end
